"""Ask LLVM to unroll the loops whose gain it cannot see, since that comes only once work-items share vectors."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from polyarch.backends.cpu.bundles import CHUNK_BYTES
from polyarch.backends.unrolling import LARGEST_UNROLLED, CountedLoops, unroll_nests
from polyarch.ir.addresses import linear_address
from polyarch.ir.cfg import Graph, Loop, reachable
from polyarch.ir.model import Function, Instruction, Module, Value
from polyarch.ir.passes import hint_loop, users_of
from polyarch.ir.primitives import LINEAR_ID, SHUFFLE, is_call, is_pure, query_of

_LARGEST_ROW_LOOP = 40
_LONGEST_REREAD_ROW = 128


def unroll_for_vectors(module: Module, symbols: Sequence[str], normalize: Sequence[str]) -> None:
    unroll_nests(module, symbols, _request, normalize)


def _request(function: Function, depth: int) -> bool:
    graph = Graph(function)
    if not graph.loops:
        return False
    loops = _Loops(function, graph)
    walking = list(loops.walking_rows()) if not depth else []
    nests = loops.indexing_small_arrays() | loops.shuffling() | set(filter(loops.rereads_a_short_row, walking))
    rows = [loop for loop in walking if loop not in nests]
    for loop in rows:
        hint_loop(graph, loop, f'"llvm.loop.unroll.count", i32 {CHUNK_BYTES // 4}')
    return loops.ask_to_unroll(nests) or bool(rows)


class _Loops(CountedLoops):
    def shuffling(self) -> set[Loop]:
        """Small loops of a few trips. A shuffle by a constant distance is one instruction."""
        return {
            loop
            for loop in self.graph.loops
            if any(is_call(each, SHUFFLE) for block in loop.blocks for each in block.instructions)
            and self.trips_behind(self.exit_branch(loop).operands).keys() == {loop}
            and self.size_unrolled({loop: self.largest_bound(loop)}) <= LARGEST_UNROLLED
        }

    def walking_rows(self) -> Iterator[Loop]:
        """Where each work-item reads along its own row, several trips' gathers can become one."""
        small = [
            loop
            for loop in self.graph.loops
            if len(loop.blocks) == 1
            and len(loop.header.instructions) <= _LARGEST_ROW_LOOP
            and all(is_pure(each) or each.op in ("phi", "load", "br") for each in loop.header.instructions)
        ]
        for loop in small:
            loads = (each for each in loop.header.instructions if each.op == "load" and each.type.size <= 4)
            if self._varying.isdisjoint(loop.header.terminator.operands) and any(
                _walks(each, loop, self._varying) for each in loads
            ):
                yield loop

    def rereads_a_short_row(self, loop: Loop) -> bool:
        """Once it is unrolled, the row's loads can leave the loop around it."""
        if not loop.parent or self.trips_behind(self.exit_branch(loop).operands).keys() != {loop}:
            return False
        moving = self._made_from(loop.parent.header.phis)
        loads = (each for each in loop.header.instructions if each.op == "load" and each not in moving)
        return self.largest_bound(loop) <= _LONGEST_REREAD_ROW and any(
            _walks(each, loop, self._varying) for each in loads
        )

    @cached_property
    def _varying(self) -> set[Value]:
        return self._made_from(each for each in self.function.instructions() if _is_first_id(each))

    @cached_property
    def _users(self) -> dict[Value, list[Instruction]]:
        return users_of(self.function)

    def _made_from(self, values: Iterable[Value]) -> set[Value]:
        return reachable(values, lambda value: self._users.get(value, ()))


def _is_first_id(value: Instruction) -> bool:
    return query_of(value) in (("global_id", 0), ("local_id", 0)) or value.name == LINEAR_ID


def _walks(load: Instruction, loop: Loop, varying: set[Value]) -> bool:
    """Whether a load moves by one element with each trip, and by more from one work-item to the next."""
    terms = linear_address(load.address).terms
    counts = any(value in loop.header.phis and factor == load.type.size for value, _, factor in terms)
    apart = (
        factor > load.type.size or (isinstance(value, Instruction) and value.op in ("mul", "load"))
        for value, _, factor in terms
        if value in varying
    )
    return counts and any(apart)
