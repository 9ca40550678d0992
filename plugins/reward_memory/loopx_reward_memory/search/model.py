"""A sentence embedding model in ONNX form. Needs the `semantic` extra."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped, import-not-found, unused-ignore]
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

_WEIGHTS, _TOKENIZER = "onnx/model.onnx", "tokenizer.json"
_BATCH = 16
_TOKENS = 256
#: No more text than this can fit in `_TOKENS`, so the rest is not worth tokenising.
_CHARACTERS = 16 * _TOKENS


class Model:
    """`name` is a folder, or a Hugging Face repository that is fetched once."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._tokenizer = Tokenizer.from_file(_file(name, _TOKENIZER)).compile()
        options = onnxruntime.SessionOptions()
        # Idle threads would otherwise spin, and take the processor from the agent and the check.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            _file(name, _WEIGHTS), options, providers=["CPUExecutionProvider"]
        )

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector for each text: the mean over its first 256 tokens."""
        order = np.argsort([len(text) for text in texts])  # Like lengths waste less on padding.
        batches = [
            self._pooled([texts[at][:_CHARACTERS] for at in order[start : start + _BATCH]])
            for start in range(0, len(texts), _BATCH)
        ]
        return np.concatenate(batches)[np.argsort(order)]

    def _pooled(self, texts: list[str]) -> NDArray[np.float32]:
        encoded = self._tokenizer.encode_batch(
            texts, padding=Padding(), truncation=Truncation(max_length=_TOKENS)
        )
        ids = np.array([text.ids for text in encoded], np.int64)
        mask = np.array([text.attention_mask for text in encoded], np.int64)
        known = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        inputs = {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
        sums = (self._session.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)


def _file(name: str, part: str) -> str:
    folder = Path(name).expanduser()
    if folder.is_absolute():
        return str(folder / part)

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # Left to itself the client asks the hub for a newer revision on every recall.
    cached = try_to_load_from_cache(name, part)
    return cached if isinstance(cached, str) else hf_hub_download(name, part)
