"""A sentence embedding model that runs on this machine. It needs the extra `semantic`."""

import os
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from acmctl.base.errors import AcmError

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # the first that the model has is used
_VOCABULARY = "tokenizer.json"
_MOST_TOKENS = 256


class Model:
    """An ONNX sentence embedding model with its tokenizer."""

    def __init__(self, weights: Path, vocabulary: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import; else it reports usage to its maker
        import onnxruntime

        tokenizer = Tokenizer.from_file(str(vocabulary))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # texts are short, and more threads would mostly spin
        self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self.fingerprint = f"{zlib.crc32(weights.read_bytes(), zlib.crc32(vocabulary.read_bytes())):08x}"
        self.dimensions = len(self.embed("a first text shows whether this is an embedding model"))

    def embed(self, text: str) -> NDArray[np.float32]:
        """Return the text's embedding, a vector of length 1.

        Texts are embedded one at a time, because in a batch a quantised model's result varies with the other texts.
        """
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0]
        mean = tokens.mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), dtype=np.float32)


@cache
def load_model(name: str) -> Model:
    """Return the model in a folder or on Hugging Face, which is contacted only if its cache lacks the files."""
    folder = Path(name).expanduser()
    try:
        if folder.is_dir() or name.startswith((".", "~")) or folder.is_absolute():
            return Model(*_find_model_files(lambda file: folder / file if (folder / file).is_file() else None))
        return Model(*_from_hub(name))
    except Exception as error:  # the three libraries' errors have no narrower base in common
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise AcmError(
            f"the model {name!r} cannot be loaded ({cause}). Set the policy's memory.retrieval.model to a model on "
            f"Hugging Face or a folder with {_VOCABULARY} and model.onnx, or to null to search by words alone."
        ) from None


def _from_hub(name: str) -> tuple[Path, Path]:
    """Return the paths of a Hugging Face model's weights and vocabulary, downloading them if necessary."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    def cached(file: str) -> Path | None:
        """Return the file's path in Hugging Face's cache, or None."""
        return Path(path) if isinstance(path := try_to_load_from_cache(name, file), str) else None

    def downloaded(file: str) -> Path | None:
        """Download the file and return its path, or None if the model has no such file."""
        try:
            return Path(hf_hub_download(name, file))
        except EntryNotFoundError:
            return None

    try:
        return _find_model_files(cached)
    except FileNotFoundError:
        return _find_model_files(downloaded)


def _find_model_files(find: Callable[[str], Path | None]) -> tuple[Path, Path]:
    """Return the paths of the weights and the vocabulary. `find` gives the path for a file's name, or None."""
    if not (vocabulary := find(_VOCABULARY)):
        raise FileNotFoundError(f"its {_VOCABULARY} is missing or out of reach")
    if not (weights := next(filter(None, map(find, _WEIGHTS)), None)):
        raise FileNotFoundError("its ONNX weights are missing or out of reach")
    return weights, vocabulary
