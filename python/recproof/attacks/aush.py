"""AUSH (Lin, Chen, Li, Xiao, Li and Yang, CIKM 2020)."""

from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import Module, Sequential, Sigmoid
from torch.nn.functional import softplus

from recproof import nn, ops
from recproof.attacks.budget import SELECTED
from recproof.attacks.controls import Copy
from recproof.attacks.generative import GenerativeAttack
from recproof.attacks.heuristics import Bandwagon
from recproof.attacks.profiles import assemble, distinct, shared_items
from recproof.data import Ratings, build_csr
from recproof.ops.subsets import sample_each
from recproof.protocols import to_numpy

Items = NDArray[np.int64]


class Generator(Module):
    """Fillers in, ratings of the selected items out. Widths start at 133 and fall by thirds to the output's or less."""

    def __init__(self, items: int, selected: int) -> None:
        super().__init__()
        widths = [400 // 3]
        while widths[-1] > selected:
            widths.append(max(widths[-1] // 3, 1))
        self.first = nn.SparseLinear(items, widths[0])
        self.rest = Sequential(Sigmoid(), nn.mlp([*widths, selected], Sigmoid), Sigmoid())

    def forward(self, fillers: "ops.CSR", rows: Tensor | None = None) -> Tensor:
        return 5 * self.rest(self.first(fillers, rows))


class Discriminator(Module):
    """Judges rows that are fillers plus ratings of the selected items, whose weights are a layer of their own."""

    def __init__(self, items: int, selected: int) -> None:
        super().__init__()
        self.first, self.selected = nn.SparseLinear(items, 150), nn.SparseLinear(selected, 150, bias=False)
        self.rest = Sequential(Sigmoid(), nn.mlp([150, 150, 150, 1], Sigmoid))
        nn.glorot(self)
        with torch.no_grad():  # as rows of the first layer would start
            self.selected.weight.mul_(((selected + 150) / (items + 150)) ** 0.5)

    def forward(self, fillers: "ops.CSR", rows: Tensor, *ratings: Tensor) -> list[Tensor]:
        """The logits for the same fillers with each of these ratings."""
        base = self.first(fillers, rows)
        return [self.rest(base + self.selected(values)) for values in ratings]


class Fillers:
    """`size` ratings of each template, drawn afresh at each call. `in_place` draws on the device, into one matrix."""

    def __init__(self, templates: csr_array, size: int, rng: np.random.Generator, device: str, in_place: bool) -> None:
        self.templates, self.size, self.rng, self.device = templates, size, rng, device
        self.kept: ops.CSR | None = None
        if in_place:
            source = ops.CSR(templates, device)
            self.items, self.values = source.indices, source.values
            self.owners = torch.repeat_interleave(source.indptr.diff()).double()
            self.firsts = source.indptr[:-1, None] + torch.arange(size, device=device)
            self.drawn = self.values.new_empty(self.firsts.numel())
            self.kept = self._on_host().with_values(self.drawn)

    def draw(self) -> "ops.CSR":
        if self.kept is None:
            return self._on_host()
        shuffled = (2 * self.owners + torch.rand_like(self.owners)).argsort(stable=True)  # within each template
        entries = shuffled[self.firsts].sort().values.flatten()
        self.kept.sorted_indices.copy_(self.items[entries])
        self.drawn.copy_(self.values[entries])
        return self.kept

    def _on_host(self) -> "ops.CSR":
        matrix, (count, items) = self.templates, self.templates.shape
        picks = sample_each(self.rng, np.diff(matrix.indptr), np.full(count, self.size)).reshape(count, self.size)
        entries, indptr = (matrix.indptr[:-1, None] + np.sort(picks)).ravel(), np.arange(count + 1) * self.size
        return ops.CSR(build_csr(matrix.data[entries], matrix.indices[entries], indptr, items), self.device)


class AUSH(GenerativeAttack):
    """A real user's ratings as fillers, plus `selected` items whose ratings a generator learns against a discriminator.

    The generator minimizes -log D(fake) + mean (g - 5)^2 + sum k (g - x)^2, where x is the template's own rating of
    a selected item, and k is 1 if it has one and otherwise a coin toss. The selected items are `bandwagon`'s, and a
    nuke pulls them to 1. It trains once for each set of targets, on as many fillers as the mean profile has.
    """

    selected: int = SELECTED
    epochs: int = 150

    def __post_init__(self) -> None:
        self.require(min(self.selected, self.epochs) >= 1, "selected and epochs must be at least 1")

    def memory(self, users: int, items: int, ratings: int) -> int:
        return 16 * (133 + 150) * items + 64 * ratings

    def _fit(self, train: Ratings) -> None:
        self.train, self.copier = train, Copy().fit(train)
        self.bandwagon = Bandwagon(selected=self.selected, intent=self.intent).fit(train)

    def _rebuild(self, train: Ratings) -> None:
        self._fit(train)
        if self._trained_for is not None:
            selected = self.bandwagon.selection(np.array(self._trained_for, np.int64))[0]
            self.generator = Generator(train.shape[1], len(selected))

    def _generate(self, targets: Items, lengths: Items, rng: np.random.Generator) -> csr_array:
        selected = self.bandwagon.selection(targets)[0]
        self.require(len(selected) > 0, "it needs an item beside the targets")
        barred, items = np.concatenate([targets, selected]), self.shape[1]
        if self._trained_for != targets.tolist():
            with nn.seeded(self.seed, self.device):
                self._train(barred, selected)
            self._trained_for = targets.tolist()
        shared, taken = shared_items(selected, lengths, items - len(barred))
        templates = self.copier.templates(barred, lengths - shared, rng)

        @torch.no_grad()
        def draw(fakes: Items, attempt: int) -> csr_array:
            fillers, mask = templates(fakes, attempt), taken[fakes]
            fillers.data = self.train.scale.round(fillers.data)
            learned = to_numpy(self.generator(ops.CSR(fillers, self.device)))[mask]
            own = np.diff(fillers.indptr), fillers.indices, fillers.data
            return assemble(items, own, (shared[fakes], selected[np.nonzero(mask)[1]], learned))

        return distinct(draw, len(lengths), self.train.scale)

    def _train(self, barred: Items, selected: Items) -> None:
        items, rng = self.shape[1], np.random.default_rng(self.seed)
        usable = self.train.keep(~np.isin(self.train.matrix.indices, barred))
        size = min(max(round(self.train.nnz / self.shape[0]) - len(selected), 1), int(usable.user_counts.max()))
        users = np.flatnonzero(usable.user_counts >= size)
        real = torch.tensor(self.train.matrix[users][:, selected].toarray(), device=self.device)

        replay = nn.Replayer(self.device)
        fillers = Fillers(usable.matrix[users], size, rng, self.device, in_place=replay.active)
        generator = self.generator = nn.glorot(Generator(items, len(selected))).to(self.device)
        critic = Discriminator(items, len(selected)).to(self.device)
        makes = nn.adam(generator.parameters(), 0.01, penalty=1e-4)
        judges = nn.adam(critic.parameters(), 1e-4, penalty=1e-5)

        def judging(batch: "ops.CSR", rows: Tensor, fake: Tensor) -> Tensor:
            on_real, on_fake = critic(batch, rows, real[rows], fake[rows])
            return (softplus(-on_real) + softplus(on_fake)).mean()

        def making(batch: "ops.CSR", rows: Tensor) -> Tensor:
            ratings = generator(batch, rows)
            return generator_loss(critic(batch, rows, ratings)[0], ratings, real[rows], self.target_rating)

        curves, batches = [], partial(nn.minibatches, len(users), device=self.device)
        with replay:
            for _ in range(self.epochs):
                batch = fillers.draw()
                with torch.no_grad():
                    fake = generator(batch)
                judged = [replay.descend(judges, judging, batch, rows, fake) for rows in batches(64)]
                batch = fillers.draw()
                with nn.frozen(critic):
                    made = [replay.descend(makes, making, batch, rows) for rows in batches(256)]
                curves.append(torch.stack([torch.stack(judged).mean(), torch.stack(made).mean()]))
        nn.check_finite(curves[-1].sum(), "AUSH")
        self._history = dict(zip(("critic_loss", "generator_loss"), torch.stack(curves).T.tolist(), strict=True))


def generator_loss(logits: Tensor, ratings: Tensor, real: Tensor, wanted: float) -> Tensor:
    """The adversarial, shilling and reconstruction terms. `real` is 0 where the template has no rating."""
    counted = (real > 0) | (torch.rand_like(real) < 0.5)
    reconstruction = (counted * (ratings - real).square()).sum(1).mean()
    return softplus(-logits).mean() + (ratings - wanted).square().mean() + reconstruction
