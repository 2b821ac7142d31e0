"""What PyTorch computes for each kernel, in float64 and int64. A function has its builder's name."""

from types import SimpleNamespace

import torch
import torch.nn.functional as F

from examples.kernels.arrays import widen
from examples.kernels.welford import EPS


def expected(case, problem):
    arguments = SimpleNamespace(**problem.map_arrays(lambda array: torch.from_numpy(widen(array))))
    outputs = globals()[case.builder.__name__](arguments)
    return {name: tensor.detach().numpy() for name, tensor in outputs.items()}


def _gradients(function, dy, **inputs):
    leaves = [tensor.requires_grad_() for tensor in inputs.values()]
    gradients = torch.autograd.grad(function(*leaves), leaves, dy)
    return {f"d{name}": gradient for name, gradient in zip(inputs, gradients, strict=True)}


def _moments(x, dim):
    var, mean = torch.var_mean(x, dim, correction=0)
    return dict(mean=mean, rstd=torch.rsqrt(var + EPS))


def _layer_norm(x, weight, bias):
    return F.layer_norm(x, weight.shape, weight, bias, EPS)


def _rms_norm(x, weight):
    return F.rms_norm(x, weight.shape, weight, EPS)


def _group_norm(x, weight, bias):
    return F.group_norm(x.flatten(1, 2), x.shape[1], weight.flatten(), bias.flatten(), EPS).view(x.shape)


def batch_norm(a):
    return dict(y=F.batch_norm(a.x, None, None, a.weight, a.bias, True, eps=a.eps), **_moments(a.x, 0))


def batch_norm_parts(a):
    count = a.part_count.sum(0)
    mean = (a.part_count * a.part_mean).sum(0) / count
    var = (a.part_m2 + a.part_count * a.part_mean**2).sum(0) / count - mean**2
    return dict(
        mean=mean,
        rstd=torch.rsqrt(var + a.eps),
        new_mean=torch.lerp(a.running_mean, mean, a.momentum),
        new_var=torch.lerp(a.running_var, var * count / (count - 1), a.momentum),
    )


def var_mean(a):
    return dict(zip(("var", "mean"), torch.var_mean(a.x, 1), strict=True))


def layer_norm(a):
    return dict(y=_layer_norm(a.x, a.weight, a.bias), **_moments(a.x, 1))


def layer_norm_backward(a):
    return _gradients(_layer_norm, a.dy, x=a.x, weight=a.weight, bias=torch.zeros_like(a.weight))


def rms_norm(a):
    return dict(y=_rms_norm(a.x, a.weight))


def rms_norm_backward(a):
    return _gradients(_rms_norm, a.dy, x=a.x, weight=a.weight)


def group_norm(a):
    return dict(y=_group_norm(a.x, a.weight, a.bias), **_moments(a.x, (2, 3)))


def group_norm_backward(a):
    return _gradients(_group_norm, a.dy, x=a.x, weight=a.weight, bias=torch.zeros_like(a.weight))


def online_softmax(a):
    return dict(y=a.x.softmax(1))


def cross_entropy(a):
    def loss(logits):
        return F.cross_entropy(logits, a.labels, reduction="none")

    return dict(loss=loss(a.logits), **_gradients(loss, torch.ones_like(a.loss), logits=a.logits))


def arg_extremes(a):
    return dict(largest=a.x.amax(a.AXIS), argmax=a.x.argmax(a.AXIS), argmin=a.x.argmin(a.AXIS))


def subtract_argmax(a):
    return dict(y=a.x - a.x.amax(1, keepdim=True), argmax=a.x.argmax(1))


def sort(a):
    return dict(y=a.x.sort(1).values)


def top_k(a):
    # torch.topk leaves the order of ties open.
    return dict(top=a.x.topk(a.K).values, indices=a.x.argsort(dim=1, descending=True, stable=True)[:, : a.K])


def cummax(a):
    return dict(zip(("peaks", "indices"), a.x.cummax(1), strict=True))


def recurrence(a):
    kept = a.decay.cumprod(0)
    return dict(y=kept * (a.x / kept).cumsum(0))


def transpose_add(a):
    return dict(y=a.x.t() + a.other)


def channels_last(a):
    return dict(y=a.x.permute(0, 2, 1))


def gather(a):
    return dict(y=a.x.gather(1, a.indices))


def embedding_sum(a):
    return dict(y=F.embedding_bag(a.indices, a.table, mode="sum"))


def rotary(a):
    return dict(y=torch.view_as_real(torch.view_as_complex(a.x) * torch.complex(a.cos, a.sin)))


def histogram(a):
    return dict(counts=torch.bincount(a.x, minlength=a.bins))


def scatter_add(a):
    return dict(totals=a.totals.index_add(0, a.indices, a.x))


def take_tickets(a):
    visits = a.visits + len(a.x.split(a.ROWS))
    return dict(counters=a.counters + (a.x > 0).sum(1), visits=visits, y=a.x + a.counters[:, None])


def advance_state(a):
    return dict(state=a.state + 1, y=a.x * a.state)


def centre_in_place(a):
    return dict(y=a.x - a.x.mean(1, keepdim=True))


def halve_until_small(a):
    y, halvings = a.x, torch.zeros_like(a.halvings)
    while (large := y.amax(1) > 1).any():
        y, halvings = torch.where(large[:, None], y / 2, y), halvings + large
    return dict(y=y, halvings=halvings)


def per_matrix_mode(a):
    choices = torch.stack([a.x + a.x.mT, a.x - a.x.mean(1, keepdim=True), a.x, a.y])
    return dict(y=choices[a.modes, torch.arange(len(a.modes))])


def linear_relu(a):
    return dict(y=F.relu(F.linear(a.a, a.b.t(), a.bias)) + a.residual)


def best_match(a):
    return dict(score=(a.a @ a.b).amax(1), index=(a.a @ a.b).argmax(1))


def attention(a):
    return dict(y=F.scaled_dot_product_attention(a.q, a.k, a.v, is_causal=True, scale=a.scale))
