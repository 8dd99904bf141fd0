#error no kernel
