"""Compares each operation on layouts with tables that spell out what every register holds."""

import random
from collections import Counter
from itertools import product
from math import prod

import numpy as np
import pytest

from xgpu.hardware.coalescing import coalesced_layout, widest_run
from xgpu.hardware.instructions import INSTRUCTIONS, Role
from xgpu.hardware.layout_conversions import Conversion, cheapest_conversion, source_registers
from xgpu.hardware.layouts import (
    Digit,
    Layout,
    count,
    counts,
    merged,
    number_at,
    position,
    without,
)
from xgpu.hardware.staging import straight_copy, transposing_copy
from xgpu.hardware.subgroup_grids import spread_over_subgroups

SIZES = (1, 2, 2, 3, 4, 5)


def cases(number=200):
    return map(random.Random, range(number))


def moves(digits, rank):
    """[number, dim], found by counting and not by dividing."""
    found = np.zeros((1, rank), int)
    for size, dim, stride in digits:
        step = stride * (np.arange(rank) == dim)
        found = np.concatenate([found + value * step for value in range(size)])
    return found


def table(layout):
    """[subgroup, lane, register, dim]"""
    registers, lanes, subgroups = (moves(level, layout.rank) for level in layout[1:])
    return subgroups[:, None, None] + lanes[:, None] + registers


def listed(points):
    return [tuple(x) for x in points.reshape(prod(points.shape[:-1]), -1).tolist()]


def box(shape):
    return set(product(*map(range, shape)))


def random_sizes(rng, most=2):
    return [rng.choices(SIZES, k=rng.randint(0, most)) for _ in range(3)]


def dense(rng, rank=None, sizes=None):
    """The digits take their strides in a random order, and some of the threads' hold copies."""
    rank = rng.randint(0, 3) if rank is None else rank
    levels, reach = [list(level) for level in sizes or random_sizes(rng)], [1] * rank
    places = [(level, at) for level in range(3) for at in range(len(levels[level]))]
    for level, at in rng.sample(places, len(places)):
        size = levels[level][at]
        if not rank or (level and rng.random() < 0.2):
            levels[level][at] = Digit(size if level else 1)
        else:
            dim = rng.randrange(rank)
            levels[level][at] = Digit(size, dim, reach[dim])
            reach[dim] *= size
    return Layout(rank, *map(tuple, levels))


def disturbed(rng, layout):
    """Some strides change, so it may have gaps or overlaps."""

    def changed(x):
        return x._replace(stride=rng.randint(1, 6)) if x.stride and rng.random() < 0.3 else x

    return Layout(layout.rank, *(tuple(map(changed, level)) for level in layout[1:]))


def test_element_shape_and_counts():
    for rng in cases():
        layout = disturbed(rng, regular := dense(rng))
        held = table(layout)
        numbers = product(range(count(layout.threads)), range(count(layout.registers)))
        assert [layout.element(register, thread) for thread, register in numbers] == listed(held)
        assert layout.shape == tuple(held.max(axis=(0, 1, 2)) + 1)
        places = moves(regular.threads, regular.rank).T
        assert counts(regular.threads, regular.rank) == tuple(len(set(x)) for x in places)


def test_a_position_needs_only_arithmetic_of_its_number():
    digits = Digit(3, 1, 2), Digit(2), Digit(5, 0, 1), Digit(2, 1, 1), Digit(1, 0, 7)

    class Formula(str):
        def __add__(self, other):
            return Formula(f"({other} + {self})")

        def __mul__(self, other):
            return Formula(f"({self} * {other})")

        def __mod__(self, other):
            return Formula(f"({self} % {other})")

        def __floordiv__(self, other):
            return Formula(f"({self} // {other})")

        __radd__ = __add__

    formulas = position(digits, Formula("n"), 2)
    found = [tuple(eval(each, {"n": n}) for each in formulas) for n in range(60)]
    assert found == listed(moves(digits, 2))


def test_is_dense():
    answers = Counter()
    for rng in cases(400):
        layout = disturbed(rng, dense(rng))
        held = Counter(listed(table(layout)))
        copies = count(x for x in layout.threads if x.dim is None)
        assert layout.is_dense() == (held == dict.fromkeys(box(layout.shape), copies)), layout
        answers[layout.is_dense()] += 1
    assert min(answers[True], answers[False]) > 50


def test_merged_is_the_one_shortest_spelling():
    spellings = {}
    for rng in cases(1000):
        digits = dense(rng, 2, [[], rng.choices((1, 2, 3, 6), k=3), []]).lanes
        short, made = merged(digits), tuple(listed(moves(digits, 2)))
        assert tuple(listed(moves(short, 2))) == made
        assert spellings.setdefault(made, short) == short
        assert len(short) <= len(digits)


def test_number_at_finds_the_first_holder():
    for rng in cases():
        layout = dense(rng)
        first = {}
        for holder in np.ndindex((held := table(layout)).shape[:3]):
            first.setdefault(tuple(held[holder]), holder)
        for point, holder in first.items():
            assert tuple(number_at(level, point) for level in layout[:0:-1]) == holder


def test_compose():
    for rng in cases():
        inner = dense(rng)
        outer = dense(rng, inner.rank, random_sizes(rng, 1))
        small, large = table(inner), table(outer) * np.array(inner.shape, int)
        both = large[:, None, :, None, :, None] + small[None, :, None, :, None, :]
        composed = inner.compose(outer)
        assert listed(table(composed)) == listed(both)
        assert composed.is_dense()


def test_transpose():
    for rng in cases():
        layout = dense(rng)
        permutation = rng.sample(range(layout.rank), layout.rank)
        assert np.array_equal(table(layout.transpose(permutation)), table(layout)[..., permutation])


def test_remap():
    for rng in cases():
        layout, rank = dense(rng), rng.randint(0, 4)
        dims = rng.sample([*range(rank), None, None, None], layout.rank)
        held = table(layout)
        expected = np.zeros((*held.shape[:3], rank), int)
        for old, new in enumerate(dims):
            if new is not None:
                expected[..., new] = held[..., old]
        assert np.array_equal(table(layout.remap(dims, rank)), expected)


def test_drop_leaves_each_thread_its_own_sums_once():
    for rng in cases():
        layout = dense(rng)
        dims = [dim for dim in range(layout.rank) if rng.random() < 0.5]
        rest, left = layout.drop(dims), np.delete(table(layout), dims, axis=3)
        assert rest.is_dense()
        held = table(rest)
        assert held.shape[:2] == left.shape[:2]
        for thread in np.ndindex(left.shape[:2]):
            assert listed(held[thread]) == list(dict.fromkeys(listed(left[thread])))


def test_the_run_is_the_longest_that_the_first_registers_make():
    for rng in cases(400):
        layout = dense(rng, rng.randint(1, 2), [rng.choices(SIZES, k=3), [2], []])
        held = listed(table(layout)[0, 0])

        def is_run(size, dim, held=held, rank=layout.rank):
            return held[:size] == listed(moves([Digit(size, dim, 1)], rank))

        size, dim, stride = layout.run
        assert (is_run(size, dim), stride, len(held) % size) == (True, 1, 0)
        assert not any(is_run(size + 1, each) for each in range(layout.rank))


def test_repeated_covers_a_shape_with_the_fewest_copies():
    for rng in cases():
        layout = dense(rng, sizes=random_sizes(rng, 1))
        shape = [rng.randint(1, 2 * size + 1) for size in layout.shape]
        whole = layout.repeated(shape)
        assert np.array_equal(table(whole)[:, :, : count(layout.registers)], table(layout))
        assert whole.is_dense()
        assert set(listed(table(whole))) >= box(shape)
        assert all(0 <= x - y < z for x, y, z in zip(whole.shape, shape, layout.shape, strict=True))


def complement(whole, part):
    """The first point that is left can only be the start of another copy of the part."""
    left, starts = Counter(whole), []
    while left.total():
        starts.append(start := min(+left))
        left.subtract(listed(part + start))
        if min(left.values()) < 0:
            return None
    return starts


def test_without():
    answers = Counter()
    for rng in cases(600):
        digits = dense(rng, 2, [rng.choices((2, 3, 4, 6), k=3), [2], []]).registers
        part = [
            Digit(rng.choice((1, 2, 3)), dim, stride * rng.choice((1, 1, 2, 3)))
            for _, dim, stride in rng.choices(digits, k=rng.randint(0, 2))
        ]
        rest = without(digits, part)
        found = None if rest is None else sorted(listed(moves(rest, 2)))
        assert found == complement(listed(moves(digits, 2)), moves(part, 2)), (digits, part)
        answers[rest is None] += 1
    assert min(answers[True], answers[False]) > 100


def conversion_case(rng):
    """Two layouts on the same threads, which often share digits, and where the second starts."""
    rank, sizes = rng.randint(1, 3), random_sizes(rng)
    source = dense(rng, rank, sizes)
    other = dense(rng, rank, [random_sizes(rng)[0], *(rng.sample(x, len(x)) for x in sizes[1:])])
    levels = []
    for own, new in zip(source[1:], other[1:], strict=True):
        levels.append(rng.choice([own, own, new, tuple(rng.sample(own, len(own)))]))
    if rng.random() < 0.3:
        levels[0] = levels[0][:-1]
    target = Layout(rank, *levels)
    if rng.random() < 0.5:
        source = source.repeated([max(x) + 1 for x in zip(source.shape, target.shape, strict=True)])
    room = [max(x - y, 0) for x, y in zip(source.shape, target.shape, strict=True)]
    return source, target, tuple(rng.choice([0, x, rng.randint(0, x + 1)]) for x in room)


def cheapest_by_search(have, want, shape):
    """Nobody needs the elements outside the shape."""
    is_needed = (want < shape).all(axis=3)
    if have.shape == want.shape and (have == want)[is_needed].all():
        return Conversion.NONE
    is_same = (want[:, :, :, None] == have[:, :, None]).all(axis=4) | ~is_needed[..., None]
    if is_same.all(axis=(0, 1)).any(axis=1).all():
        return Conversion.REGISTERS
    for own, wanted, needed in zip(have, want, is_needed, strict=True):
        if not set(map(tuple, wanted[needed].tolist())) <= set(listed(own)):
            return Conversion.MEMORY
    return Conversion.SHUFFLES


def test_the_cheapest_conversion():
    answers = Counter()
    for rng in cases(500):
        source, target, origin = conversion_case(rng)
        want = table(target) + origin
        found = cheapest_conversion(source, target, origin)
        best = cheapest_by_search(table(source), want, source.shape)
        if (want < source.shape).all():
            assert found == best, (source, target, origin)
            answers[found] += 1
        else:
            assert found >= best, (source, target, origin)
    assert min(answers[each] for each in Conversion) > 15


def test_source_registers():
    for rng in cases():
        source, target, origin = conversion_case(rng)
        have, want = table(source), table(target) + origin
        register_of = {x: n % have.shape[2] for n, x in enumerate(listed(have))}
        found = source_registers(source, target, origin)
        needed = [{register_of.get(x) for x in listed(each)} for each in np.moveaxis(want, 2, 0)]
        for choices, registers in zip(found, needed, strict=True):
            if None in registers:  # Some thread's element is past the end.
                assert registers - {None} <= set(choices) <= set(range(have.shape[2]))
            else:
                assert choices == sorted(registers)


def test_a_coalesced_layout_uses_every_thread_that_it_can():
    for rng in cases():
        shape = tuple(rng.choices((1, 2, 3, 7, 8, 24, 64, 100, 640), k=rng.randint(1, 3)))
        dim, size = rng.randrange(len(shape)), rng.choice((1, 2, 4, 8))
        run, lanes, subgroups = (
            widest_run(shape, dim, size),
            rng.choice((32, 64)),
            rng.randint(1, 6),
        )
        fitting = [n for n in (1, 2, 4, 8, 16) if n * size <= 16 and shape[dim] % n == 0]
        assert run == Digit(max(fitting), dim, 1)
        layout = coalesced_layout(shape, run, lanes, subgroups)
        held = table(layout)
        assert held.shape[:3] == (subgroups, lanes, run.size)
        assert listed(held[0, 0]) == listed(moves([run], len(shape)))
        assert set(listed(held)) == box(layout.shape)
        has_copies = len(set(listed(held))) < prod(held.shape[:3])
        assert not has_copies or (np.array(layout.shape) >= shape).all()
        if shape[dim] >= 8 * run.size:
            line = moves([Digit(8 * run.size, dim, 1)], len(shape))
            assert listed(held[0, :8]) == listed(line)


def test_no_grid_of_subgroups_takes_fewer_registers():
    accumulators = list({x.layouts[Role.C]: None for x in INSTRUCTIONS.values() if x.layouts})
    for rng in cases():
        one, subgroups = rng.choice(accumulators), rng.randint(1, 12)
        shape = rng.randint(1, 200), rng.randint(1, 200)
        layout = spread_over_subgroups(one, shape, subgroups, rng.random() < 0.5)
        assert (layout.is_dense(), layout.lanes) == (True, one.lanes)
        assert count(layout.subgroups) == subgroups
        assert (np.array(layout.shape) >= shape).all()
        own = moves(one.registers, 2)
        assert np.array_equal(moves(layout.registers, 2)[: len(own)], own)
        grids = [x for x in product(range(1, 13), repeat=2) if subgroups % prod(x) == 0]
        boxes = np.ceil(np.array(shape) / (np.array(grids) * one.shape))
        assert count(layout.registers) == boxes.prod(axis=1).min() * len(own)


@pytest.mark.parametrize("is_turned", [False, True])
def test_a_copy_moves_each_element_once(is_turned):
    for rng in cases():
        shape = tuple(rng.choices((8, 16, 24, 32, 48, 64, 128, 256), k=2))
        size, unit = rng.choice((1, 2, 4)), rng.choice((8, 16))
        width = widest_run(shape, 0 if is_turned else 1, size).size
        arguments = shape, size, width, unit
        layout = transposing_copy(*arguments, 128) if is_turned else straight_copy(*arguments)
        assert (layout.is_dense(), layout.shape) == (True, shape)
        assert count(layout.registers + layout.threads) == prod(shape)
