"""A tiny two-stage plug-in model that sleeps or fails on request."""

import os
import signal
import time
from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn

from pssp_opt.models.layers import FeatureHead
from pssp_opt.models.settings import GradientSettings, setting
from pssp_opt.models.stages import Model, Network, Stage
from pssp_opt.utils.hashing import derive_seed


@dataclass(frozen=True, kw_only=True)
class StubSettings(GradientSettings):
    features: int = setting(4, "Features", low=1)
    dropout: float = setting(0.1, "Dropout", low=0, below=1)
    sleep: float = setting(0.0, "Seconds in each training step", low=0)
    fault: Literal["none", "nan", "hang", "crash", "raise", "cuda", "build"] = setting(
        "none", "The fault to inject"
    )
    max_chains: int = setting(1000, "A larger batch runs out of memory", low=0)
    save_sleep: float = setting(0.0, "Seconds to save in the middle of an epoch", low=0)
    finite_steps: int = setting(10**9, "Steps before its outputs become NaN", low=0)
    dead_seeds: tuple[int, ...] = setting((), "Seeds that zero the second stage's inputs", low=0)
    nan_seeds: tuple[int, ...] = setting((), "Seeds with which the first stage diverges", low=0)
    epochs: int = 2
    learning_rate: float = 0.03
    mixed_precision: bool = False


class Stub(Network):
    def __init__(self, settings, width, states):
        super().__init__()
        if settings.fault == "build":
            raise ValueError("the stub cannot be built")
        self.settings = settings
        self.step_count = 0
        self.has_zero_inputs = torch.initial_seed() in [
            derive_seed(s, "second") for s in settings.dead_seeds
        ]
        self.is_nan = torch.initial_seed() in [derive_seed(s, "first") for s in settings.nan_seeds]
        self.n_features = settings.features
        self.dropout = nn.Dropout(settings.dropout)
        self.head = FeatureHead(width, settings.features, states)

    def forward(self, inputs, lengths):
        if self.training:
            inputs = self._inject_faults(inputs)
        return self.head(self.dropout(inputs * (not self.has_zero_inputs)))

    def state_dict(self, *arguments, **options):
        time.sleep(self.settings.save_sleep * (self.training and self.step_count > 0))
        return super().state_dict(*arguments, **options)

    def _inject_faults(self, inputs):
        self.step_count += 1
        time.sleep(1e6 if self.settings.fault == "hang" else self.settings.sleep)
        if self.settings.fault == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.settings.fault == "raise":
            raise ValueError("injected failure")
        if self.settings.fault == "cuda" and self.step_count > 1:
            import fake_cuda

            fake_cuda.invalidate_contexts()
        if len(inputs) > self.settings.max_chains:
            torch.empty(2**50, device=inputs.device)
        has_diverged = self.settings.fault == "nan" or self.step_count > self.settings.finite_steps
        return inputs * torch.nan if has_diverged or self.is_nan else inputs


MODEL = Model(
    stages=(
        Stage("first", StubSettings, Stub, reads=("pssm", "one_hot")),
        Stage("second", StubSettings, Stub, reads=("pssm", "first")),
    )
)
