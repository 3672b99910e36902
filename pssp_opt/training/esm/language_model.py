"""Frozen ESM-2 (Lin et al. 2023, Science 379:1123), as a source of per-residue features."""

import gc
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from pssp_opt.config.model_config import parse_task
from pssp_opt.config.task import LanguageModelId
from pssp_opt.config.toml_parsing import Table
from pssp_opt.data.alphabets import AMINO_ACIDS, RESIDUES
from pssp_opt.training.batches import plan_batches
from pssp_opt.training.devices.memory import retry_on_out_of_memory
from pssp_opt.training.devices.precision import use_deterministic_math
from pssp_opt.training.esm.int8_encoder import Int8Encoder
from pssp_opt.utils.arrays import digest_arrays
from pssp_opt.utils.errors import UserError, prefix_errors
from pssp_opt.utils.hashing import compute_digest

# ESM-2 was trained on at most this many residues.
_WINDOW = 1022
_OVERLAP = 256
_HASHED_CONFIG_FIELDS = (
    "num_attention_heads",
    "position_embedding_type",
    "token_dropout",
    "layer_norm_eps",
)
# On a CPU, batching is faster only for short chains, and while a batch fits in the CPU's cache.
_BATCH_TOKENS = {"cpu": 512, "cuda": 16_384}
# transformers raises a plain OSError, with one wording for directories and one for the hub.
_NO_SAFETENSORS = re.compile(r"(no|not appear to have a) file named .*\.safetensors")

_log = logging.getLogger(__name__)


class LanguageModel:
    """A loaded, frozen ESM-2 (Lin et al. 2023), which embeds each residue of a sequence."""

    def __init__(self, name: str, bits: int = 32) -> None:
        with prefix_errors(f"the language model {name}"):
            self._network, tokenizer = _load_model(name)
        self._tokens = dict(
            zip(RESIDUES, tokenizer.convert_tokens_to_ids(list(RESIDUES)), strict=True)
        )
        self._special_tokens = (tokenizer.cls_token_id, tokenizer.eos_token_id)
        self._padding = tokenizer.pad_token_id
        weights, self._matrices_digest = _compute_digests(
            self._network, [self._tokens, self._special_tokens]
        )
        self.id = LanguageModelId(name, weights, self._network.config.hidden_size, bits)
        if bits == 8:
            with prefix_errors(f"the language model {name}"):
                self._network = Int8Encoder(self._network)

    def has_digest(self, expected_digest: str) -> bool:
        """Return whether `expected_digest` identifies this model.

        The digest of its matrices alone also matches, because release 0.1.0 stored that.
        """
        return expected_digest in (self.id.digest, self._matrices_digest)

    def embed(self, sequences: Sequence[str], device: torch.device) -> list[Tensor]:
        """Return each sequence's (length, channels) embedding, in float16 on the CPU."""
        windows = [_split_windows(sequence) for sequence in sequences]
        all_windows = [window for chain_windows in windows for window in chain_windows]
        run = partial(self._embed_windows, all_windows, device)
        embeddings = iter(retry_on_out_of_memory(run, "the language model", device))
        return [torch.cat([next(embeddings) for _ in chain_windows]) for chain_windows in windows]

    @torch.no_grad()
    def _embed_windows(
        self, windows: Sequence["_Window"], device: torch.device, micro_batch_count: int
    ) -> list[Tensor]:
        network, embeddings = self._network.to(device), {}
        lengths = np.array([len(window.letters) + 2 for window in windows])
        # Int8 amplifies rounding differences from padding, and batching is no faster on a CPU.
        is_unbatched = self.id.bits == 8 and device.type == "cpu"
        for indices in plan_batches(
            lengths, 0 if is_unbatched else _BATCH_TOKENS[device.type] // micro_batch_count
        ):
            batch = [windows[index] for index in indices]
            tokens = pad_sequence(list(map(self._tokenize_window, batch)), True, self._padding)
            with use_deterministic_math(device):
                hidden = network(tokens.to(device), (tokens != self._padding).to(device))[0]
            values = functional.layer_norm(hidden, hidden.shape[2:]).half().cpu()
            for index, window, rows in zip(indices, batch, values, strict=True):
                embeddings[index] = rows[1:][window.output_slice]
        return [embeddings[index] for index in range(len(windows))]

    def _tokenize_window(self, window: "_Window") -> Tensor:
        residues = map(self._tokens.__getitem__, window.letters)
        return torch.tensor([self._special_tokens[0], *residues, self._special_tokens[1]])


def _compute_digests(network: Any, vocabulary: object) -> tuple[str, str]:
    """Return the digest of all that determines the embeddings, and that of the matrices alone."""
    config, weight_digests, matrix_digests = network.config, {}, []
    for name, weight in network.named_parameters():
        # A rotary model never reads its position embeddings, which may be randomly initialised.
        is_unused = "position_embeddings" in name and config.position_embedding_type == "rotary"
        if name.startswith(("embeddings.", "encoder.")) and not is_unused:
            weight_digests[name] = digest_arrays({"": weight.detach().numpy()})
            if weight.ndim == 2 and name.startswith(("embeddings.word", "encoder.")):
                matrix_digests.append(weight_digests[name])
    config_values = [getattr(config, name) for name in _HASHED_CONFIG_FIELDS]
    full_digest = compute_digest(weight_digests, config_values, vocabulary)
    return full_digest, compute_digest(sorted(matrix_digests))


class _Window(NamedTuple):
    letters: str
    output_slice: slice


def _split_windows(sequence: str) -> list[_Window]:
    """Split a long sequence into overlapping windows, each of which contributes its centre."""
    windows, covered_length = [], 0
    while covered_length < len(sequence):
        start = max(0, min(covered_length - _OVERLAP // 2, len(sequence) - _WINDOW))
        letters = sequence[start : start + _WINDOW]
        is_last = start + _WINDOW >= len(sequence)
        stop = len(letters) if is_last else _WINDOW - _OVERLAP // 2
        windows.append(_Window(letters, slice(covered_length - start, stop)))
        covered_length = start + stop
    return windows


def _load_model(name: str) -> tuple[Any, Any]:
    try:
        from transformers import logging as transformers_logging
    except ImportError:
        raise UserError(
            "it needs the transformers library. In a clone of pssp-opt, run pip install '.[esm]'."
        ) from None
    if Path(name).is_absolute() and not Path(name).is_dir():
        raise UserError(
            "there is no such directory. Give its current path, or its name on the hub."
        )
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        network, loading_info, tokenizer = _load_from_hub_cache(name) or _load_pretrained(name)
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        if _NO_SAFETENSORS.search(str(error)):
            raise UserError(
                "it has no model.safetensors. Weights in pytorch_model.bin are a pickle, which is "
                "never loaded. If you trust them, load them with transformers, call "
                "save_pretrained on the model and its tokenizer, and give that directory."
            ) from None
        raise UserError(
            f"it cannot be loaded or downloaded: {str(error).splitlines()[0].rstrip('.')}. Check "
            "the name. With no internet here, download it elsewhere, and give its directory."
        ) from None
    if any(key.startswith(("encoder.", "embeddings.word")) for key in loading_info["missing_keys"]):
        raise UserError("some of its weights are missing. Download it again.")
    _validate_vocabulary(tokenizer, network.config.vocab_size)
    return network.eval(), tokenizer


def _validate_vocabulary(tokenizer: Any, embedding_count: int) -> None:
    """Raise `UserError` unless each amino acid and special token has an embedding of its own.

    Models of nucleotides, codons and structure tokens have the model type `esm` too.
    """
    token_ids = {letter: tokenizer.convert_tokens_to_ids(letter) for letter in AMINO_ACIDS}
    token_ids |= {
        f"<{name}>": getattr(tokenizer, f"{name}_token_id") for name in ("cls", "eos", "pad")
    }
    valid_ids = set(range(embedding_count)) - {tokenizer.unk_token_id}
    if invalid_tokens := [token for token, index in token_ids.items() if index not in valid_ids]:
        raise UserError(
            f"its vocabulary has no token for {', '.join(invalid_tokens)}. Give a model that reads "
            "one amino acid per token, such as facebook/esm2_t12_35M_UR50D."
        )


def _load_from_hub_cache(name: str) -> tuple[Any, Any, Any] | None:
    """Load a model from Hugging Face's cache, or return None if it is incomplete there.

    It is loaded by its directory. Given a name, the hub's client uses the network even with
    `local_files_only`, and a compute node with no internet may then block for minutes.
    """
    from huggingface_hub import try_to_load_from_cache

    # An interrupted download leaves only some of the files.
    with suppress(OSError, ValueError, TypeError):
        vocabulary_path = not Path(name).is_dir() and try_to_load_from_cache(name, "vocab.txt")
        if isinstance(vocabulary_path, str):
            return _load_pretrained(str(Path(vocabulary_path).parent))
    return None


def _load_pretrained(name: str) -> tuple[Any, Any, Any]:
    from transformers import AutoConfig, EsmModel, EsmTokenizer

    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    # ESMFold's tokenizer numbers the residues for its folding trunk, and not for its ESM-2.
    if config.model_type != "esm" or config.is_folding_model:
        raise UserError("it is not an ESM-2 model, such as facebook/esm2_t12_35M_UR50D.")
    options = {"add_pooling_layer": False, "use_safetensors": True, "dtype": torch.float32}
    network, loading_info = EsmModel.from_pretrained(name, output_loading_info=True, **options)
    return network, loading_info, EsmTokenizer.from_pretrained(name)


@cache
def _load_memoized(name: str, bits: int, files: tuple[object, ...]) -> LanguageModel:
    """Load a model once. `files` is in the cache key, so that a modified directory is reloaded."""
    return LanguageModel(name, bits)


def unload_language_models() -> None:
    if _load_memoized.cache_info().currsize:
        _load_memoized.cache_clear()
        gc.collect()


def open_language_model(model_id: LanguageModelId) -> LanguageModel:
    """Return the loaded model. Raises `UserError` if its digest is not that of `model_id`."""
    paths = sorted(Path(model_id.name).glob("*"))
    stats = {path.name: path.stat() for path in paths if path.is_file()}
    files = tuple((name, stat.st_size, stat.st_ctime_ns) for name, stat in stats.items())
    model = _load_memoized(model_id.name, model_id.bits, files)
    if model_id.digest and not model.has_digest(model_id.digest):
        raise UserError(
            f"{model_id.name} is not the language model that this one was trained on: its weights "
            "differ, and so would its embeddings. Give the original, which the model card names, "
            "as --language-model or language_model; or remove language_model_digest to retrain."
        )
    return model


def pin_language_model(header: Table, stored: LanguageModelId | None = None) -> Table:
    """Return `header` with the digest and width of its language model, if any, after loading it.

    If the model matches a study's `stored` one, that study's digest is kept.
    """
    if (model_id := parse_task(header).language_model) is None:
        return header
    _log.info(f"Loading {model_id.name}.")
    model = open_language_model(model_id)
    if stored and stored.digest and model.has_digest(stored.digest):
        return header | replace(model.id, digest=stored.digest).to_header()
    return header | model.id.to_header()
