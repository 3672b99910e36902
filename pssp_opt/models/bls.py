"""DLBLS_SS's last stage: a broad learning system over windows of the networks' features."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from pssp_opt.models.layers import unfold_windows
from pssp_opt.models.ops.matmul import multiply_matrices
from pssp_opt.models.ops.ridge import StreamedRidge
from pssp_opt.models.ops.tracing import is_tracing
from pssp_opt.models.settings import MAX_WIDTH, MAX_WINDOW, StageSettings, setting
from pssp_opt.models.stages import Batches, Output, SolvedNetwork
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.hashing import derive_seed

ENHANCEMENT_GROUP = 100
_SAMPLE_RESIDUES = 20_000
_CHUNK_ROWS = 4096
# Row counts are padded to a multiple of this, since oneDNN caches about 1 MB for each shape.
_ROW_ALIGNMENT = 512
_MIN_STANDARD_DEVIATION = 1e-12


@dataclass(frozen=True, kw_only=True)
class BlsSettings(StageSettings):
    """Hyperparameters of DLBLS_SS's broad learning system (BLS)."""

    window: int = setting(19, "Residues in a window; odd", low=1, high=MAX_WINDOW)
    feature_groups: int = setting(40, "Groups of feature nodes", low=1, high=MAX_WIDTH)
    feature_nodes: int = setting(40, "Feature nodes in a group", low=1, high=MAX_WIDTH)
    enhancement_nodes: int = setting(10_000, "Enhancement nodes", low=0, high=MAX_WIDTH)
    enhancement_scale: float = setting(
        0.8,
        "Standard deviation of the tanh's input",
        above=0,
        when={"enhancement_nodes": lambda count: count > 0},
    )
    sparsity: float = setting(1e-3, "Lasso penalty of the sparse autoencoder", low=0)
    admm_steps: int = setting(50, "ADMM steps of the sparse autoencoder", low=1, high=10_000)
    ridge: float = setting(1e-4, "Ridge penalty for each training residue", above=0)
    batch_residues: int = 4000

    def __post_init__(self) -> None:
        if self.window % 2 == 0:
            raise UserError(f"window must be odd, so that it has a centre, not {self.window}.")


class BroadLearningSystem(SolvedNetwork):
    """Ridge regression from [1 | feature nodes | enhancement nodes] to one-hot labels.

    It differs from its authors' code in three ways. The maps are fitted to a sample of residues.
    Nodes are standardised, so that one ridge penalty suits any data. The system is solved once.
    """

    feature_map: Tensor
    feature_shift: Tensor
    enhancement_map: Tensor
    enhancement_shift: Tensor
    readout: Tensor
    sharpness: Tensor
    fitted_on_validation = ("sharpness",)

    def __init__(self, settings: BlsSettings, in_channels: int, state_count: int) -> None:
        super().__init__()
        self.settings = settings
        self.n_features = state_count
        n_mapped = settings.feature_groups * settings.feature_nodes
        shapes = {
            "feature_map": (settings.window * in_channels, n_mapped),
            "feature_shift": (n_mapped,),
            "enhancement_map": (n_mapped, settings.enhancement_nodes),
            "enhancement_shift": (settings.enhancement_nodes,),
            "readout": (1 + n_mapped + settings.enhancement_nodes, state_count),
            "sharpness": (1,),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, inputs: Tensor, lengths: Tensor) -> Output:
        rows = unfold_windows(inputs, self.settings.window).flatten(2).flatten(0, 1)
        if is_tracing():
            fitted = self._compute_traceable_fit(rows).view(*inputs.shape[:2], self.n_features)
        else:
            parts = functional.pad(rows, (0, 0, 0, -len(rows) % _ROW_ALIGNMENT)).split(_CHUNK_ROWS)
            fitted = torch.cat([self.compute_nodes(part) @ self.readout for part in parts])
            fitted = fitted[: len(rows)].unflatten(0, inputs.shape[:2])
        return Output(fitted, fitted * self.sharpness)

    def _compute_traceable_fit(self, rows: Tensor) -> Tensor:
        """Return `compute_nodes(rows) @ readout`, in operations that ONNX has at any row count."""
        nodes = rows @ self.feature_map + self.feature_shift
        if self.settings.enhancement_nodes:
            enhanced = (nodes @ self.enhancement_map + self.enhancement_shift).tanh()
            nodes = torch.cat([nodes, enhanced], dim=1)
        return nodes @ self.readout[1:] + self.readout[0]

    def compute_nodes(self, rows: Tensor) -> Tensor:
        """Return the (residues, nodes) design matrix of the flattened windows in `rows`."""
        mapped = multiply_matrices(rows, self.feature_map, self.feature_shift)
        enhanced = multiply_matrices(
            mapped, self.enhancement_map, self.enhancement_shift, tanh=True
        )
        # Column-major, so that the ridge solver's column panels need no copy.
        nodes = rows.new_empty(len(self.readout), len(rows))
        ones, *parts = nodes.split([1, *self.enhancement_map.shape])
        ones.fill_(1)
        for part, values in zip(parts, (mapped, enhanced), strict=True):
            part.copy_(values.T)
        return nodes.T

    def solve(
        self, train: Batches, valid: Batches, seed: int, narrower: Sequence[Self] = ()
    ) -> None:
        self._fit_maps(self._sample_windows(train), seed)
        systems = [self, *narrower]
        readouts = self._solve_readouts(train, [len(system.readout) for system in systems])
        for system, readout in zip(systems, readouts, strict=True):
            system.readout.copy_(readout)
        for system in narrower:
            for name in ("feature_map", "feature_shift", "enhancement_map", "enhancement_shift"):
                buffer = system.get_buffer(name)
                buffer.copy_(self.get_buffer(name)[..., : buffer.shape[-1]])
        outputs = [
            (labels, *(nodes[:, : len(system.readout)] @ system.readout for system in systems))
            for rows, labels in _iter_equal_chunks(self.iter_labelled_windows(valid))
            for nodes in [self.compute_nodes(rows)]
        ]
        observed, *fitted = (torch.cat(parts) for parts in zip(*outputs, strict=True))
        for system, values in zip(systems, fitted, strict=True):
            system.sharpness.fill_(_fit_logit_scale(values, observed))

    def _solve_readouts(self, train: Batches, widths: Sequence[int]) -> list[Tensor]:
        ridge = StreamedRidge(len(self.readout), self.n_features, self.readout.device)
        for rows, labels in _iter_equal_chunks(self.iter_labelled_windows(train)):
            ridge.add_rows(
                self.compute_nodes(rows), functional.one_hot(labels, self.n_features).float()
            )
        return ridge.solve(self.settings.ridge, widths)

    def iter_labelled_windows(self, batches: Batches) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield chunks of the labelled residues' flattened windows, with their labels."""
        for inputs, (chains, positions), labels in batches():
            if len(labels):
                rows = unfold_windows(inputs, self.settings.window)[chains, positions].flatten(1)
                yield from zip(rows.split(_CHUNK_ROWS), labels.split(_CHUNK_ROWS), strict=True)

    def _sample_windows(self, train: Batches) -> Tensor:
        parts = []
        for rows, _ in self.iter_labelled_windows(train):
            parts.append(rows)
            if sum(map(len, parts)) >= _SAMPLE_RESIDUES:
                break
        return torch.cat(parts)

    def _fit_maps(self, sample: Tensor, seed: int) -> None:
        mean = sample.mean(dim=0)
        sample -= mean
        scatter = multiply_matrices(sample.T, sample).double()
        covariance = scatter / len(sample)

        feature_map = self._fit_sparse_feature_map(scatter, len(sample), seed)
        feature_map /= _compute_output_std(feature_map, covariance)
        self.feature_map.copy_(feature_map)
        self.feature_shift.copy_(-mean.double() @ feature_map)

        for start in range(0, self.settings.enhancement_nodes, ENHANCEMENT_GROUP):
            # Each group has its own seed, so a narrow system is the leading block of a wider one.
            generator = torch.Generator().manual_seed(derive_seed(seed, "enhancement", start))
            directions = _sample_orthonormal_matrix(feature_map.shape[1], generator).to(feature_map)
            shift = torch.rand(ENHANCEMENT_GROUP, generator=generator) * 2 - 1
            directions *= self.settings.enhancement_scale / _compute_output_std(
                feature_map @ directions, covariance
            )
            group = slice(start, start + ENHANCEMENT_GROUP)
            n_nodes = len(self.enhancement_shift[group])
            self.enhancement_map[:, group] = directions[:, :n_nodes]
            self.enhancement_shift[group] = shift[:n_nodes]

    def _fit_sparse_feature_map(self, scatter: Tensor, n_rows: int, seed: int) -> Tensor:
        """Fit each group's sparse decoder from random codes to windows, and transpose it."""
        settings = self.settings
        generator = torch.Generator().manual_seed(derive_seed(seed, "features"))
        shape = (len(scatter), settings.feature_groups * settings.feature_nodes)
        random_map = (torch.rand(shape, generator=generator) * 2 - 1).to(scatter)
        random_map /= _compute_output_std(random_map, scatter / n_rows)
        grouped = (settings.feature_groups, settings.feature_nodes)
        codes_by_windows = (random_map.T @ scatter).unflatten(0, grouped)
        codes_by_codes = codes_by_windows @ random_map.T.unflatten(0, grouped).mT
        decoders = solve_lasso(
            codes_by_codes, codes_by_windows, settings.sparsity, settings.admm_steps
        )
        return decoders.flatten(0, 1).T

    def count_multiply_adds(self) -> int:
        return self.feature_map.numel() + self.enhancement_map.numel() + len(self.readout) ** 2 // 2

    def estimate_training_bytes(self) -> int:
        n_nodes = len(self.readout)
        return 8 * n_nodes**2 + 4 * (self.enhancement_map.numel() + 2 * _CHUNK_ROWS * n_nodes)


def _iter_equal_chunks(parts: Iterable[tuple[Tensor, Tensor]]) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the rows and labels of `parts` in chunks of `_CHUNK_ROWS`."""
    remainder = None
    for rows, labels in parts:
        if remainder is not None:
            rows, labels = torch.cat([remainder[0], rows]), torch.cat([remainder[1], labels])
        if len(rows) > _CHUNK_ROWS:
            yield rows[:_CHUNK_ROWS], labels[:_CHUNK_ROWS]
            rows, labels = rows[_CHUNK_ROWS:], labels[_CHUNK_ROWS:]
        remainder = rows, labels
    if remainder is not None:
        yield remainder


def _fit_logit_scale(fitted: Tensor, labels: Tensor) -> float:
    """Return the maximum-likelihood factor from least-squares outputs to logits, by bisection."""
    fitted = fitted.T.contiguous()
    observed = fitted.gather(0, labels[None]).mean()
    low, high = 0.1, 100.0
    for _ in range(20):
        # The likelihood is concave in the scale, and peaks where these two means agree.
        scale = (low * high) ** 0.5
        expected = ((scale * fitted).softmax(dim=0) * fitted).sum(dim=0).mean()
        low, high = (scale, high) if expected < observed else (low, scale)
    return low


def solve_lasso(gram: Tensor, moments: Tensor, penalty: float, steps: int) -> Tensor:
    """Minimise |AX - B|^2 / 2 + penalty |X|_1 by ADMM, given batches of A'A and A'B."""
    inverse = torch.linalg.inv(gram + torch.eye(gram.shape[-1]).to(gram))
    least_squares = inverse @ moments
    sparse, dual = torch.zeros_like(moments), torch.zeros_like(moments)
    for _ in range(steps):
        shifted = torch.baddbmm(least_squares + dual, inverse, sparse - dual)
        sparse = functional.softshrink(shifted, penalty)
        dual = shifted - sparse
    return sparse


def _compute_output_std(linear_map: Tensor, covariance: Tensor) -> Tensor:
    """Return the standard deviation of each output of `linear_map`, given its input covariance."""
    variance = ((covariance @ linear_map) * linear_map).sum(dim=0)
    return variance.clamp(min=_MIN_STANDARD_DEVIATION**2).sqrt()


def _sample_orthonormal_matrix(n_inputs: int, generator: torch.Generator) -> Tensor:
    """Return a random (n_inputs, ENHANCEMENT_GROUP) matrix, orthonormal along its shorter side."""
    long, short = max(n_inputs, ENHANCEMENT_GROUP), min(n_inputs, ENHANCEMENT_GROUP)
    basis: Tensor = torch.linalg.qr(torch.randn(long, short, generator=generator)).Q
    return basis if n_inputs >= ENHANCEMENT_GROUP else basis.T
