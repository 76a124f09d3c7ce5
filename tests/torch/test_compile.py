"""torch.compile(backend="graft") against eager PyTorch."""

import copy
import gc
import logging
import threading

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from graft.torch._program import Program


@pytest.fixture(autouse=True)
def counts(monkeypatch, caplog):
    """How many programs were loaded and run, and what was left to PyTorch."""

    class Counts:
        loads = runs = 0
        left = property(lambda _: [record.getMessage() for record in caplog.records if record.name == "graft.torch"])

    found, load, run = Counts(), Program.__init__, Program.run
    monkeypatch.setattr(Program, "__init__", lambda *given: setattr(found, "loads", found.loads + 1) or load(*given))
    monkeypatch.setattr(Program, "run", lambda *given: setattr(found, "runs", found.runs + 1) or run(*given))
    caplog.set_level(logging.INFO, "graft.torch")
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield found


def compiled(function, **options):
    return torch.compile(function, backend="graft", fullgraph=True, **options)


def assert_near(found, expected, share=1e-5):
    assert found.stride() == expected.stride()
    torch.testing.assert_close(found, expected, rtol=0, atol=share * float(expected.abs().max()))


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.norm, self.last = nn.Embedding(50, 32), nn.LayerNorm(32), nn.RMSNorm(32)
        self.mix, self.up, self.down = nn.Linear(32, 96), nn.Linear(32, 64), nn.Linear(64, 32, bias=False)

    def forward(self, ids):
        x = self.words(ids) + torch.arange(ids.shape[1])[:, None].cos()
        heads = [each.unflatten(-1, (4, 8)).transpose(1, 2) for each in self.mix(self.norm(x)).chunk(3, -1)]
        x = x + F.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2)
        return self.last(x + self.down(F.gelu(self.up(x))))


def convolutions():
    layers = [nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.Hardswish(), nn.Conv2d(16, 16, 3, groups=16)]
    layers += [nn.GroupNorm(4, 16), nn.SiLU(), nn.MaxPool2d(3, 2, ceil_mode=True), nn.ConvTranspose2d(16, 8, 2, 2)]
    return nn.Sequential(*layers, nn.Upsample(scale_factor=2, mode="bilinear"), nn.AvgPool2d(2), nn.ReLU6()).eval()


@pytest.mark.parametrize("dynamic", [None, True])
def test_a_transformer_at_changing_shapes(counts, dynamic):
    module = Decoder().eval()
    ours, shapes = compiled(module, dynamic=dynamic), [(2, 5), (3, 9), (2, 40), (4, 7), (3, 9)]
    for shape in shapes:
        ids = torch.randint(50, shape)
        assert_near(ours(ids), module(ids))
    assert (counts.left, counts.runs, counts.loads) == ([], len(shapes), 1 if dynamic else 2)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_convolutions_keep_their_layout(counts, layout):
    module, x = convolutions().to(memory_format=layout), torch.randn(2, 3, 30, 22).contiguous(memory_format=layout)
    assert_near(compiled(module)(x), module(x))
    assert (counts.left, counts.runs) == ([], 1)


CHANGES = {
    "in place": lambda layer: layer.weight.mul_(2),
    "one element": lambda layer: layer.weight[3, 5].add_(10),
    "through data": lambda layer: layer.weight.data.add_(1),
    "through numpy": lambda layer: layer.bias.numpy().fill(3),
    "other data": lambda layer: setattr(layer.weight, "data", torch.randn(64, 32)),
    "another parameter": lambda layer: setattr(layer, "weight", nn.Parameter(torch.randn(64, 32))),
    "a checkpoint": lambda layer: layer.load_state_dict(nn.Linear(32, 64).state_dict()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_weight_that_changes_is_noticed(counts, change):
    layer, x = nn.Linear(32, 64), torch.randn(20, 32)
    ours = compiled(layer)
    ours(x)
    CHANGES[change](layer)
    for _ in range(2):
        assert_near(ours(x), layer(x))
    assert counts.loads == 2


def test_a_weight_that_always_changes_becomes_an_input(counts):
    layer, x = nn.Linear(32, 64), torch.randn(20, 32)
    ours = compiled(layer)
    for _ in range(20):
        layer.weight.add_(0.1)
        assert_near(ours(x), layer(x))
    assert counts.loads == 4


def test_layers_that_share_a_graph_keep_their_own_weights(counts):
    layers, x = [nn.Linear(32, 32) for _ in range(3)], torch.randn(4, 32)
    for layer in layers * 3:
        assert_near(compiled(layer)(x), layer(x))
    assert counts.loads == 3
    del layer, layers
    gc.collect()
    assert not any(type(each) is Program for each in gc.get_objects())


@pytest.mark.parametrize("how", ["autocast", "weights"])
def test_bf16_is_as_near_to_f32_as_in_pytorch(counts, how):
    exact, ids = Decoder().eval(), torch.randint(50, (2, 11))
    module = exact if how == "autocast" else copy.deepcopy(exact).bfloat16()
    if how == "weights":
        module.words.register_forward_hook(lambda *given: given[-1].float())
        module.norm.register_forward_pre_hook(lambda _, given: given[0].bfloat16())
    with torch.autocast("cpu", torch.bfloat16):
        found, eager = compiled(module)(ids), module(ids)
    assert (found.dtype, counts.left, counts.runs) == (eager.dtype, [], 1)
    assert (found - exact(ids)).norm() < 2 * (eager - exact(ids)).norm()


def test_what_graft_lacks_runs_in_pytorch(counts):
    def function(x, w):
        return torch.linalg.inv((x @ w).tanh() + 9 * torch.eye(8)).double().lgamma().float() @ w

    x, w = torch.randn(8, 8), torch.randn(8, 8)
    assert_near(compiled(function)(x, w), function(x, w))
    assert counts.runs == 2 and any("lgamma" in line for line in counts.left)


def test_views_and_writes_of_inputs_keep_their_meaning():
    def function(x, w, total):
        y = x @ w
        total.add_(y.sum())
        return x[1:, ::2], y.t()[2:], y

    x, w, total = torch.randn(6, 8), torch.randn(8, 5), torch.zeros(())
    part, turned, y = compiled(function)(x, w, total)
    assert_near(total, (x @ w).sum())
    part.zero_(), turned.zero_()
    assert not x[1:, ::2].any() and not y[:, 2:].any() and y[:, :2].all()


def test_outputs_keep_their_values_and_threads_may_share():
    layer, found = nn.Linear(16, 16), {}
    ours, inputs = compiled(layer), torch.randn(40, 3, 16)
    ours(inputs[0])

    def work(first):
        with torch.no_grad():
            found.update({i: ours(inputs[i]) for i in range(first, 40, 4)})

    threads = [threading.Thread(target=work, args=(first,)) for first in range(4)]
    for action in threading.Thread.start, threading.Thread.join:
        for thread in threads:
            action(thread)
    assert_near(torch.stack([found[i] for i in range(40)]), layer(inputs))


def test_gradients_are_right():
    module, ids = Decoder(), torch.randint(50, (2, 6))
    with torch.enable_grad():
        found, expected = (
            torch.autograd.grad(run(ids).square().sum(), module.up.weight) for run in (compiled(module), module)
        )
    assert_near(found[0], expected[0])


@pytest.mark.parametrize("index", [50, -1])
def test_a_bad_index_raises_as_in_pytorch(index):
    module = Decoder().eval()
    ours = compiled(module)
    with pytest.raises(IndexError):
        ours(torch.tensor([[1, index]]))
    assert_near(ours(torch.tensor([[1, 2]])), module(torch.tensor([[1, 2]])))


def test_options_choose_the_math_mode_and_a_wrong_one_is_named():
    layer, x = nn.Linear(64, 64), torch.randn(32, 64)
    error = (compiled(layer, options={"math": "int8"})(x) - layer(x)).norm() / layer(x).norm()
    assert 1e-4 < error < 2**-5
    torch.compiler.reset()
    with pytest.raises(Exception, match="math is 'fast', and must be one of strict"):
        compiled(layer, options={"math": "fast"})(x)


FUNCTIONS = {
    "promotion": lambda x, n: (x + n, n / 2, n * 0.5, n + True, x.half() * 1e-3, torch.sub(x, n, alpha=3), n**2.0),
    "comparison": lambda x, n: (n > 0.5, x != n, (n > 0) & ~(x < 0), (n > 0) + (x > 0), (x > 0).any(1), n.clamp(1, 2)),
    "reduction": lambda x, n: (x.sum(), x.mean(0, True), n.sum(1), (n > 0).cumsum(1), x.amax(1), x.log_softmax(0)),
    "indexing": lambda x, n: (x[n[0]] + 1, x[n, n] + 1, x.gather(1, n.abs()) + 1, x[:, -1] + x[-1, 1::2].sum()),
    "joining": lambda x, n: (torch.cat([x, n], -1), x.repeat(2, 1, 2), F.pad(x, (1, 2, 0, 1), value=3), x.tril(-1)),
    "activation": lambda x, n: (
        F.elu(x, 0.5),
        F.leaky_relu(x),
        F.hardsigmoid(x),
        F.gelu(x, approximate="tanh"),
        x.fmod(0.3),
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_ops_follow_pytorch(counts, name):
    x, n = torch.randn(4, 4), torch.randint(-3, 4, (4, 4))
    torch.testing.assert_close(compiled(FUNCTIONS[name])(x, n), FUNCTIONS[name](x, n))
    assert (counts.left, counts.runs) == ([], 1)
