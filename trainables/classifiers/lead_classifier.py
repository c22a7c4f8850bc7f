"""The thesis's four lead classifiers (§4.2.1) and its PCA regulariser (§4.5.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from trainables.classifiers.base import Classifier
from trainables.context import Context
from trainables.corpus.example import Example
from trainables.corpus.store import Split
from trainables.encoders.base import Encoded, Encoder
from trainables.settings import Count, Whole

_PCA_DOCUMENTS = 1000


class Reader(nn.Module):
    """One vector for some sentences: an LSTM's last state or their mean and maximum, then a shallow MLP."""

    def __init__(self, width: int, hidden: int, kind: str) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, hidden, batch_first=True) if kind == "lstm" else None
        self.mlp = nn.Sequential(nn.Linear(hidden if self.lstm else 2 * width, hidden), nn.Tanh())

    def forward(self, encoded: Encoded) -> Tensor:
        if self.lstm:
            return self.mlp(
                self.lstm(encoded.vectors)[0][range(len(encoded.counts)), encoded.mask.sum(1) - 1]
            )
        largest = encoded.vectors.masked_fill(~encoded.mask[..., None], -torch.inf).amax(dim=1)
        return self.mlp(torch.cat([encoded.mean(), largest], dim=1))


class LeadClassifier(Classifier):
    @dataclass(frozen=True, kw_only=True)
    class Config(Classifier.Config):
        architecture: Literal["bilinear", "concatenation", "separate", "no_lead"] = "bilinear"
        reader: Literal["pooled", "lstm"] = "pooled"  # lstm, the thesis's, also encodes the lead on its own
        hidden: Count = 32
        pca: Count | None = None  # dimensions kept
        pca_after: Whole = 1  # epochs of fine-tuning before the encoder is frozen and reduced

        def ignored(self) -> dict[str, str]:
            return super().ignored() | ({} if self.pca else {"pca_after": "pca is not set"})

    centre: Tensor
    basis: Tensor

    def __init__(self, params: dict[str, Any], context: Context) -> None:
        super().__init__(params, context)
        config, width = self.config, self.encoder.width
        self.lead_encoder = self.build_encoder() if config.architecture == "separate" else None
        self.output: nn.Module = nn.Linear(width, 1)
        if config.architecture != "no_lead":
            self.lead_reader, self.reader = (Reader(width, config.hidden, config.reader) for _ in range(2))
            bilinear = config.architecture == "bilinear"
            self.output = (
                nn.Bilinear(config.hidden, config.hidden, 1) if bilinear else nn.Linear(2 * config.hidden, 1)
            )
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("basis", torch.zeros(width, min(config.pca or 0, width)))  # 0 until it is fitted

    def logits(self, examples: Sequence[Example]) -> Tensor:
        whole = self._encode(examples, self.encoder)
        if self.config.architecture == "no_lead":
            return self.output(whole.vectors[:, 0]).squeeze(1)
        lead, document = self.lead_reader(self._encode_lead(examples, whole)), self.reader(whole)
        if self.config.architecture == "bilinear":
            return self.output(lead, document).squeeze(1)  # equation 4.3
        return self.output(torch.cat([lead, document], dim=1)).squeeze(1)  # equation 4.2

    @torch.no_grad()
    def begin_epoch(self, epoch: int, train: Split) -> None:
        if self.config.pca and epoch >= self.config.pca_after and not self.basis.any():
            self.eval()
            sample = train.sample(_PCA_DOCUMENTS)
            vectors = torch.cat([self.encode([sample[i]]).vectors[0] for i in range(len(sample))])
            self.centre.copy_(vectors.mean(dim=0))
            centred = vectors - self.centre
            self.basis.copy_(torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -self.basis.shape[1] :])

    def _encode_lead(self, examples: Sequence[Example], whole: Encoded) -> Encoded:
        k = self.context.sentences
        if self.lead_encoder or self.config.reader == "lstm":
            leads = [example.select(range(min(k, len(example)))) for example in examples]
            return self._encode(leads, self.lead_encoder or self.encoder)
        return Encoded(whole.vectors[:, :k], whole.mask[:, :k], [min(n, k) for n in whole.counts])

    def _encode(self, examples: Sequence[Example], encoder: Encoder) -> Encoded:
        """The components are mapped back to the encoder's space, so that the heads keep what they learnt."""
        if not self.basis.any():
            return self.encode(examples, encoder)
        with torch.no_grad():
            encoded = self.encode(examples, encoder.eval())
        return encoded.replace((encoded.vectors - self.centre) @ self.basis @ self.basis.T + self.centre)
