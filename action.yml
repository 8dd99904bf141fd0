name: Perceptile testbed
description: Checks the results, memory accesses and races of CUDA kernels, with or without a GPU.
inputs:
  folder:
    description: The folder of .cu and .check files.
    required: true
  flags:
    description: More flags for `perceptile-testbed suite`, separated by spaces.
    default: ""
  junit:
    description: The JUnit file to write.
    default: perceptile-junit.xml
runs:
  using: composite
  steps:
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/perceptile-ccache
        key: perceptile-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}
        restore-keys: perceptile-${{ runner.os }}-${{ runner.arch }}-
    - shell: bash
      env:
        CCACHE_DIR: ${{ runner.temp }}/perceptile-ccache
        PERCEPTILE_BUILD: ${{ runner.temp }}/perceptile-build
        FOLDER: ${{ inputs.folder }}
        FLAGS: ${{ inputs.flags }}
        JUNIT: ${{ inputs.junit }}
      run: |
        read -ra flags <<<"$FLAGS"
        "$GITHUB_ACTION_PATH/scripts/testbed" suite "$FOLDER" --junit "$JUNIT" "${flags[@]}"
