"""The judge `local`: an entailment model on this machine. It needs the extra of that name."""

import os
from collections.abc import Generator, Sequence
from functools import cache
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.numpy import load_file
from tokenizers import Tokenizer, Truncation

from acmctl.scanning.judges.deberta import Deberta
from acmctl.scanning.judges.protocol import JudgeError, NamedJudge, TextPair, Verdict

MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
FOLDER_VARIABLE = "ACMCTL_JUDGE_MODEL"
MIN_PROBABILITY = 0.98
"""The threshold is high, because the model sees a contradiction in many sentences that merely differ."""
_CONTRADICTION = 2  # its place among the labels
_MOST_TOKENS = 128  # of each statement
_BATCH = 16


class Entailment:
    """A model that estimates whether one text contradicts another."""

    def __init__(self, weights: Path, vocabulary: Path) -> None:
        tokenizer = Tokenizer.from_file(str(vocabulary))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._network = Deberta(load_file(weights))

    def contradiction(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return for each pair the probability that its second text is false if its first is true."""
        ids = [[*self._tokenizer.encode(one).ids, *self._tokenizer.encode(other).ids[1:]] for one, other in pairs]
        return [float(row[_CONTRADICTION]) for row in self._network.classify(ids)] if ids else []


def local_judge() -> NamedJudge:
    """Return the judge that runs the entailment model on this machine. The model is loaded at the first pair."""
    folder = os.environ.get(FOLDER_VARIABLE, "")

    def decide(pairs: Sequence[TextPair]) -> Generator[Verdict, None, None]:
        """Yield a verdict on each pair. It is a contradiction only if each text rules out the other."""
        for start in range(0, len(pairs), _BATCH):
            model, batch = load_entailment(folder), pairs[start : start + _BATCH]
            forth = dict(zip(batch, model.contradiction(batch), strict=True))
            likely = [pair for pair in batch if forth[pair] >= MIN_PROBABILITY]
            back = dict(zip(likely, model.contradiction([(newer, older) for older, newer in likely]), strict=True))
            for pair in batch:
                chance = min(forth[pair], back.get(pair, 0))
                yield Verdict(True, f"a score of {chance:.3f}") if chance >= MIN_PROBABILITY else Verdict(False)

    # Farther neighbours bring it more false findings than true ones, and it takes two unlike orders for rivals.
    return NamedJudge(
        "local", decide, f"{folder or MODEL} {MIN_PROBABILITY} {_MOST_TOKENS}", reach=1, reads_rules_files=False
    )


@cache
def load_entailment(folder: str = "") -> Entailment:
    """Return the model from the folder, or else from Hugging Face, which is contacted only if its cache lacks it."""

    def find(name: str) -> Path:
        """Return the path of one of the model's files, downloading it if need be."""
        if folder:
            return Path(folder).expanduser() / name
        return Path(
            path if isinstance(path := try_to_load_from_cache(MODEL, name), str) else hf_hub_download(MODEL, name)
        )

    try:
        return Entailment(find("model.safetensors"), find("tokenizer.json"))
    except Exception as error:  # the three libraries' errors have no narrower base in common
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise JudgeError(
            f"the judge local cannot load its model ({cause}). Connect once to download it, or set "
            f"{FOLDER_VARIABLE} to a folder with the model.safetensors and tokenizer.json of {MODEL}."
        ) from None
