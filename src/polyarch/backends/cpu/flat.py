"""Find code that treats each of a work-item's neighbouring elements alike, as arithmetic on `float8` does.

It does not matter to such code which lane an element is in. So a full gang takes them as they lie in memory, with no
transposing: with `n` elements for each work-item, lane `j` of the `k`th copy holds element `k * width + j` of the
vector's `n * width`.
"""

from collections import Counter
from collections.abc import Mapping

from polyarch.backends.cpu.bundles import CHUNK_BYTES, Access, Bundle, element_step, movable_runs
from polyarch.backends.cpu.shapes import Shapes
from polyarch.ir.model import Constant, Instruction, Value
from polyarch.ir.passes import users_of
from polyarch.ir.primitives import is_elementwise

Family = tuple[Value, ...]  # the copies of one value, in the order of their elements


def find_flat_bundles(shapes: Shapes) -> dict[Instruction, Bundle]:
    if shapes.divergent or not shapes.flow:
        return {}
    runs = [run for block in shapes.graph.order for run in movable_runs(block)]
    if not (stores := [family for run in runs for family in _neighbouring_stores(run)]):
        return {}
    finder = _Finder(shapes, runs)
    webs = [web for family in stores if (web := finder.web_behind(family))]
    while len(closed := finder.closed(webs)) < len(webs):
        webs = closed
    bundles = (bundle for web in webs for family in web if (bundle := finder.bundle_of(family)))
    return {member: bundle for bundle in bundles for member in bundle.places}


def piece_length(bundle: Bundle, shapes: Shapes, width: int) -> int:
    """How many of a vector's elements are together in memory."""
    return width if is_contiguous(bundle, shapes) else min(bundle.span, width)


def is_contiguous(bundle: Bundle, shapes: Shapes) -> bool:
    """Whether each work-item's elements follow those of the one before."""
    shape = shapes[bundle.leader.address]
    return shape.is_scalar and element_step(shape.stride, bundle.leader.accessed_type) == bundle.span


def _neighbouring_stores(run: list[Access]) -> list[Family]:
    families: list[list[Instruction]] = []
    end = None
    for offset, _, store in sorted(each for each in run if each.instruction.op == "store"):
        if offset != end:
            families.append([])
        families[-1].append(store)
        end = offset + store.accessed_type.size
    return [tuple(family) for family in families if len(family) > 1]


def _identity(value: Value) -> object:
    # A float's text tells zeros apart, and makes a NaN equal itself.
    return (value.type, repr(value.value)) if isinstance(value, Constant) else value


class _Finder:
    def __init__(self, shapes: Shapes, runs: list[list[Access]]) -> None:
        self.shapes = shapes
        self.home = {each: block for block in shapes.graph.order for each in block.instructions}
        self.accesses = {each.instruction: (number, each) for number, run in enumerate(runs) for each in run}
        self.users = users_of(shapes.function)

    def web_behind(self, stores: Family) -> set[Family] | None:
        """The families that make what is stored, if all of it comes from families."""
        web, waiting = {stores}, [stores]
        while waiting:
            if (sources := self._sources(waiting.pop())) is None:
                return None
            for family in sources:
                is_shared = len(set(map(_identity, family))) == 1 and self.shapes[family[0]].is_uniform_in_row
                if not is_shared and family not in web:
                    web.add(family)
                    waiting.append(family)
        return web

    def closed(self, webs: list[set[Family]]) -> list[set[Family]]:
        """Those whose values are each in one family, and are used by families alone."""
        counts: Mapping[Value, int] = Counter(each for family in set().union(*webs) for each in family)

        def is_private(value: Value) -> bool:
            return counts[value] == 1 and all(user in counts for user in self.users.get(value, ()))

        return [web for web in webs if all(is_private(each) for family in web for each in family)]

    def bundle_of(self, family: Family) -> Bundle | None:
        """If the family accesses neighbouring elements, and can do so all in one place."""
        found = [self.accesses[each] for each in family if isinstance(each, Instruction) and each in self.accesses]
        if len(found) < len(family):
            return None
        (run, first), members = found[0], [access for _, access in found]
        type = first.instruction.accessed_type
        wanted = [(run, type, first.offset + index * type.size) for index in range(len(family))]
        if [(number, each.instruction.accessed_type, each.offset) for number, each in found] != wanted:
            return None
        bundle = Bundle.of(members)._replace(is_flat=True)
        fills_chunks = bundle.span.bit_count() == 1 and bundle.span * type.size >= CHUNK_BYTES
        is_packed = type.kind != "pointer" and element_step(type.size, type)
        moves = not self.shapes[first.instruction.address].is_uniform_in_row
        return bundle if is_packed and moves and (fills_chunks or is_contiguous(bundle, self.shapes)) else None

    def _sources(self, family: Family) -> list[Family] | None:
        members = [each for each in family if isinstance(each, Instruction) and each in self.home]
        forms = {(each.op, each.name, each.type, len(each.operands), *each.blocks, self.home[each]) for each in members}
        if len(members) < len(family) or len(forms) > 1 or (first := members[0]).type.kind == "pointer":
            return None
        if first.op != "store" and any(self.shapes[each].stride is not None for each in members):
            return None
        sources = list(zip(*(each.operands for each in members), strict=True))
        if first.op in ("load", "store"):
            return sources[:-1] if self.bundle_of(family) else None
        return sources if first.op == "phi" or is_elementwise(first) else None
