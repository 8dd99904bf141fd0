"""BLEU and CodeBLEU of translated code. `perceptile-translate score --bleu` runs this module."""

import json
import sys
from collections.abc import Sequence

import codebleu
import sacrebleu


def similarity(translations: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """Both scores of the whole corpus, from 0 to 100. CUDA is parsed as C++."""
    return {
        "bleu": sacrebleu.corpus_bleu(translations, [references]).score,
        "codebleu": 100
        * codebleu.calc_codebleu(list(references), list(translations), lang="cpp")["codebleu"],
    }


if __name__ == "__main__":
    print(json.dumps(similarity(**json.load(sys.stdin))))
