"""The thesis's four lead classifiers (§4.2.1) and its PCA regulariser (§4.5.2)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from trainables.classifiers.base import Classifier
from trainables.context import Context
from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.encoders.base import Encoded, Encoder
from trainables.settings import Count, Params, Whole

_PCA_DOCUMENTS = 1000
_PCA_SENTENCES = 100  # of each, at most


class LeadClassifier(Classifier):
    """Compares a vector of the lead with one of the whole document, in the way that `architecture` names."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Classifier.Config):
        architecture: Literal["bilinear", "concatenation", "separate", "no_lead"] = "bilinear"
        reader: Literal["pooled", "lstm"] = "pooled"  # lstm, the thesis's, also encodes the lead on its own
        hidden: Count = 32
        pca: Count | None = None  # dimensions kept
        pca_after: Whole = 1  # epochs of fine-tuning before the encoder is frozen and reduced

        def ignored(self) -> dict[str, str]:
            return super().ignored() | ({} if self.pca else {"pca_after": "pca is not set"})

    def __init__(self, params: Params, context: Context) -> None:
        super().__init__(params, context)
        config, width = self.config, self.encoder.width
        self.lead_encoder = self.build_encoder() if config.architecture == "separate" else None
        self.output: nn.Module = nn.Linear(width, 1)
        if config.architecture != "no_lead":
            self.lead_reader, self.reader = (_Reader(width, config.hidden, config.reader) for _ in range(2))
            hidden, is_bilinear = config.hidden, config.architecture == "bilinear"
            self.output = nn.Bilinear(hidden, hidden, 1) if is_bilinear else nn.Linear(2 * hidden, 1)
        self.components = _Pca(width, config.pca or 0)
        self.lead_components = _Pca(width, config.pca or 0) if self.lead_encoder else None

    def logits(self, examples: Sequence[Example]) -> Tensor:
        whole = self._encode(examples, self.encoder, self.components)
        if self.config.architecture == "no_lead":
            return self.output(whole.vectors[:, 0]).squeeze(1)
        lead, document = self.lead_reader(self._encode_lead(examples, whole)), self.reader(whole)
        if self.config.architecture == "bilinear":
            return self.output(lead, document).squeeze(1)  # equation 4.3
        return self.output(torch.cat([lead, document], dim=1)).squeeze(1)  # equation 4.2

    @property
    def provisional_epochs(self) -> int:
        return self.config.pca_after if self.config.pca else 0

    @torch.no_grad()
    def begin_epoch(self, epoch: int, train: Split) -> None:
        """After `pca_after` epochs, fit the PCA. From then on the encoder is frozen."""
        if self.config.pca and epoch >= self.config.pca_after and not self.components.fitted:
            self.eval()
            sample = train.sample(_PCA_DOCUMENTS)
            examples = [sample[i] for i in range(len(sample))]
            self.components.fit(self._vectors(examples, self.encoder))
            if self.lead_encoder and self.lead_components:
                self.lead_components.fit(self._vectors(self._leads(examples), self.lead_encoder))

    def _vectors(self, examples: Sequence[Example], encoder: Encoder) -> Tensor:
        documents = (self.encode([example], encoder).vectors[0] for example in examples)
        return torch.cat([d[:: math.ceil(len(d) / _PCA_SENTENCES)].clone() for d in documents])

    def _leads(self, examples: Sequence[Example]) -> list[Example]:
        return [example.select(range(min(self.context.sentences, len(example)))) for example in examples]

    def _encode_lead(self, examples: Sequence[Example], whole: Encoded) -> Encoded:
        if self.lead_encoder or self.config.reader == "lstm":
            encoder, components = self.lead_encoder or self.encoder, self.lead_components or self.components
            return self._encode(self._leads(examples), encoder, components)
        k = self.context.sentences
        return Encoded(whole.vectors[:, :k], whole.mask[:, :k], [min(n, k) for n in whole.counts])

    def _encode(self, examples: Sequence[Example], encoder: Encoder, components: "_Pca") -> Encoded:
        if not components.fitted:
            return self.encode(examples, encoder)
        with torch.no_grad():
            encoded = self.encode(examples, encoder.eval())
        return encoded.replace(components(encoded.vectors))


class _Reader(nn.Module):
    """One vector for some sentences: an LSTM's last state or their mean and maximum, then a shallow MLP."""

    def __init__(self, width: int, hidden: int, kind: str) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, hidden, batch_first=True) if kind == "lstm" else None
        self.mlp = nn.Sequential(nn.Linear(hidden if self.lstm else 2 * width, hidden), nn.Tanh())

    def forward(self, encoded: Encoded) -> Tensor:
        if self.lstm:
            documents = torch.arange(len(encoded.counts), device=encoded.mask.device)
            return self.mlp(self.lstm(encoded.vectors)[0][documents, encoded.mask.sum(1) - 1])
        largest = encoded.vectors.masked_fill(~encoded.mask[..., None], -torch.inf).amax(dim=1)
        return self.mlp(torch.cat([encoded.mean(), largest], dim=1))


class _Pca(nn.Module):
    """PCA, mapped back to the encoder's space so that the heads keep what they have learnt."""

    centre: Tensor
    basis: Tensor

    def __init__(self, width: int, kept: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("basis", torch.zeros(width, min(kept, width)))
        self.fitted = False  # kept in Python, so that asking does not wait for the device
        self.register_load_state_dict_post_hook(_Pca._note_fit)

    def _note_fit(self, _keys: object = None) -> None:
        self.fitted = bool(self.basis.any())

    def fit(self, vectors: Tensor) -> None:
        self.centre.copy_(vectors.mean(dim=0))
        centred = vectors - self.centre
        self.basis.copy_(torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -self.basis.shape[1] :])
        self._note_fit()

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors - self.centre) @ self.basis @ self.basis.T + self.centre
