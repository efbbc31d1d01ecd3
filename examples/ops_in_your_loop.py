"""Use the kernels in your own training loop: python examples/ops_in_your_loop.py [RATINGS]"""

import sys

import torch

import recproof as rp
from recproof import ops

matrix = rp.load(sys.argv[1] if len(sys.argv) > 1 else "demo").matrix  # Any SciPy matrix will do.
device, (users, items) = ops.resolve_device("auto"), matrix.shape
ratings = ops.CSR(matrix, device=device)  # Checked and moved once.
centered = ratings.with_values(ratings.values - ratings.values.mean())

torch.manual_seed(0)
encoder = torch.nn.Parameter(0.01 * torch.randn(items, 32, device=device))
decoder = torch.nn.Linear(32, items, device=device)
optimizer = torch.optim.Adam([encoder, *decoder.parameters()], lr=0.005)
for epoch in range(10):
    for rows in torch.randperm(users, device=device).split(128):
        hidden = ops.spmm(centered, encoder, rows=rows).tanh()  # No dense input,
        loss = ops.masked_linear_loss(hidden, decoder.weight, decoder.bias, centered, rows=rows)  # and no dense output.
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.3f}")

with torch.no_grad():
    hidden = torch.nn.functional.pad(ops.spmm(centered, encoder).tanh(), (0, 1), value=1)  # The 1 meets the bias.
    best, scores = ops.top_k(hidden, torch.column_stack([decoder.weight, decoder.bias]), 10, exclude=ratings)
print("the first user's best unseen items:", best[0].tolist())
