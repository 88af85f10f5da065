"""Seeded random kernels with no races, each written twice: in OpenCL C, and as a Python generator that models it."""

import itertools
import random

import numpy as np

INPUT_SIZE, COUNTERS = 16384, 4
# `out` has planes of a word for each work-item: six plain ones, then two arrays of records.
RECORD_PLANES, OUTPUTS = 16, 38
_ELEMENTS = {"uchar": 1, "ushort": 2, "uint": 4, "ulong": 8}
_PROLOGUE = """
kernel void {name}(global const uint *data, global uint *out, global uint *counters, uint u0, uint u1, int zero) {{
    local uint tile[1024];
    int x = get_global_id(0), y = get_global_id(1), w = get_global_size(0), h = get_global_size(1), total = w * h;
    int me = y * w + x, i = x;
    uint v0 = x, v1 = y, v2 = 7, v3 = data[me], p[8] = {{1, 2, 3, 4, 5, 6, 7, 8}};
"""
_GROUP_PROLOGUE = """
    int l = get_local_id(1) * get_local_size(0) + get_local_id(0), size = get_local_size(0) * get_local_size(1);
    tile[l] = l;
    barrier(CLK_LOCAL_MEM_FENCE);
"""
_MODEL_PROLOGUE = """
def model(data, views, out, records, counters, u0, u1, tile, x, y, w, total, l, size):
    me, i, zero, h = y * w + x, x, 0, total // w
    v0, v1, v2, v3, p = x, y, 7, data[me], [1, 2, 3, 4, 5, 6, 7, 8]
    tile[l] = l
    yield
"""
_MODEL_NAMES = {
    "M": 0xFFFFFFFF,
    "signed": lambda value, bits=32: (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1),
    "clamp": lambda value, low, high: min(max(value, low), high),
}
# Each form is OpenCL C, then Python, over unsigned 32-bit operands.
_OPERATIONS = [
    *((f"({{0}} {op} {{1}})", f"(({{0}} {op} {{1}}) & M)") for op in "++--*&|^"),
    ("({0} >> ({1} & 7))", "({0} >> ({1} & 7))"),
    ("({0} / (({1} & 63) + 1))", "({0} // (({1} & 63) + 1))"),
    ("({0} % ({1} | 1))", "({0} % ({1} | 1))"),
    ("({1} ? {0} / {1} : 3u)", "({0} // {1} if {1} else 3)"),
    ("(uint)((int){0} / (int)(({1} & 15) + 2))", "(int(signed({0}) / (({1} & 15) + 2)) & M)"),
    ("min({0}, {1})", "min({0}, {1})"),
    ("(uint)max((int){0}, (int){1})", "(max(signed({0}), signed({1})) & M)"),
    ("(uint)(((ulong){0} * {1}) >> 20)", "(({0} * {1} >> 20) & M)"),
    ("(uint)({0} * 0x9E3779B97F4A7C15UL % ({1} + 1UL))", "(({0} * 0x9E3779B97F4A7C15 & 2**64 - 1) % ({1} + 1))"),
    ("(uint)mul_hi(~(ulong){0}, (ulong){1} << 31)", "((2**64 - 1 - {0}) * ({1} << 31) >> 64 & M)"),
    ("(uint)(uchar)({0} + {1})", "(({0} + {1}) & 255)"),
    ("(uint)(int)(char)({0} - {1})", "(signed({0} - {1}, 8) & M)"),
    ("(uint)((float)({0} & 255) * 0.5f + (float)({1} & 255))", "(({0} & 255) // 2 + ({1} & 255))"),
]
_INDICES = [
    *((text, text) for text in ("x + {0}", "me + {0}", "2 * x + {0}", "4 * x + {0}", "900 - x", "x * 17", "y + {0}")),
    *(
        (text, text)
        for text in (
            "clamp(x - {0}, 0, w - 1)",
            "x % 32",
            "(x + {0}) & 63",
            "x >> 4",
            "x * w + y",
            "x * 9 + y",
            "i",
            "i + y * w",
        )
    ),
    ("x ^ (int)u1", "x ^ u1"),
    ("2 * x - (x & (int)(u0 | 15))", "2 * x - (x & (u0 | 15))"),
    ("x / (int)(u1 + 1)", "x // (u1 + 1)"),
    ("x % (int)(u1 + 1)", "x % (u1 + 1)"),
    ("x < {0} ? {0} - x : x", "{0} - x if x < {0} else x"),
    ("(uchar)(x + 250)", "(x + 250) & 255"),
    ("(uint)(x - {0}) % 1000u", "((x - {0}) & M) % 1000"),
    ("(ushort)(x - {0}) & 2047", "(x - {0}) & 2047"),
]


class RandomKernel:
    def __init__(self, seed, with_sub_groups=False):
        """The model knows no sub-groups, so a kernel with them can only be compared with itself at another width."""
        self.random, self.with_sub_groups = random.Random(seed), with_sub_groups
        self.name = f"random_{seed}"
        self.has_barriers = self.random.random() < 0.5
        # OpenCL leaves a return before a barrier undefined, so only these kernels suit a peer or the checker.
        self.conforms = not self.has_barriers or self.random.random() < 0.7
        self.layouts = [self.layout() for _ in range(2)]
        self.source = _PROLOGUE.format(name=self.name) + _GROUP_PROLOGUE * self.has_barriers
        self.model = _MODEL_PROLOGUE
        self.depth = 1
        self.counters = []
        # Most are short: a fault seldom needs many statements, and a hunt then tries more combinations.
        is_long = self.random.random() < 0.1
        self.deepest, self.widest = (4, 3) if is_long else (3, 2)
        self.block(self.random.randint(3, 7) if is_long else self.random.randint(2, 3), together=True, loop=None)
        for index in range(4):
            self.line(f"out[{index} * total + me] += v{index};", f"out[{index} * total + me] += v{index}")
        self.source += "}\n"

    def layout(self):
        """An array of records: its element type, their number in a record, and which record is a work-item's."""
        owner = self.random.choice(
            ["me", "me", "(total - 1 - me)", "(me * (zero + 1))", "(y * w + (x + 3) % w)", "(x * h + y)"]
        )
        return self.random.choice(list(_ELEMENTS)), self.random.choice([1, 1, 2, 2, 3, 4, 4, 5, 8]), owner

    def line(self, source, model):
        self.source += "    " * self.depth + source + "\n"
        self.model += "".join("    " * self.depth + each + "\n" for each in model.split("\n") if each)

    def expression(self, uniform=False, depth=2):
        choose, roll = self.random.choice, self.random.random()
        if depth and roll < 0.55:
            left, right = self.expression(uniform, depth - 1), self.expression(uniform, depth - 1)
            return tuple(form.format(*pair) for form, *pair in zip(choose(_OPERATIONS), left, right, strict=True))
        if not uniform and roll > 0.85:
            offset = self.random.randint(0, 9)
            return tuple(f"data[{form.format(offset)}]" for form in choose(_INDICES))
        if not uniform and depth and roll > 0.77:
            array, mask = choose([("p", 7), ("data", 1023), ("data", 31), ("data", 200)])
            return tuple(f"{array}[{text} & {mask}]" for text in self.expression(choose([True, False]), depth - 1))
        names = ["u0", "u1", str(self.random.randint(0, 40)), *(name for name, same in self.counters if same)]
        if not uniform:
            names += ["v0", "v1", "v2", "v3", "x", "y", "i", *(name for name, _ in self.counters)]
        return f"(uint){(name := choose(names))}", name

    def condition(self, uniform):
        if not uniform and self.random.random() < 0.4:
            text = self.random.choice(["x < {}", "x >= {}", "y > 1", "x == {}", "y != 2", "x + y < {}", "w - x > {}"])
            return (text.format(self.random.randint(0, 50)),) * 2
        form = self.random.choice(["{} % 7 < {} % 7", "(({} ^ {}) & 1) == 0", "{} > {}"])
        source, model = (
            form.format(*pair) for pair in zip(self.expression(uniform), self.expression(uniform), strict=True)
        )
        # The compiler cannot see that this is uniform.
        return (f"({source}) + zero * x" if uniform and self.random.random() < 0.25 else source), model

    def block(self, length, together, loop):
        """`together` allows barriers. `loop` says whether the innermost loop needs its work-items to stay so."""
        kinds = [self.assign] * 4 + [self.store, self.leave, self.read_neighbours, self.write_record]
        kinds += [self.ask_other_lanes] * 4 * self.with_sub_groups
        if self.depth < self.deepest:
            kinds += [self.branch] * 3 + [self.repeat] * 2 + [self.switch, self.write_in_each_arm]
        if together and self.has_barriers:
            kinds += [self.exchange] * 3
        for _ in range(length):
            self.random.choice(kinds)(together, loop)

    def nested(self, together, loop, last=("", "pass")):
        self.depth += 1
        self.block(self.random.randint(1, self.widest), together, loop)
        self.line(*last)
        self.depth -= 1

    def assign(self, together, loop):
        source, model = self.expression()
        index = self.expression(self.random.random() < 0.5, 0)
        match self.random.randrange(8):
            case 0:
                self.line(f"p[{index[0]} & 7] = {source};", f"p[{index[1]} & 7] = {model}")
            case 1:
                self.line("i += u1 & 1;", "i += u1 & 1")
            case _:
                name = f"v{self.random.randrange(4)}"
                self.line(f"{name} = {name} * 3 + {source};", f"{name} = ({name} * 3 + {model}) & M")

    def store(self, together, loop):
        source, model = self.expression()
        if self.random.random() < 0.3:
            self.line(f"atomic_add(&counters[v0 & 3], {source});", f"counters[v0 & 3] += {model}")
        else:
            place = self.random.choice(["out[4 * total + me]", "out[6 * total - 1 - me]"])
            self.line(f"{place} += {source};", f"{place} += {model}")

    def ask_other_lanes(self, together, loop):
        forms = (
            "non_uniform_reduce_add({})",
            "non_uniform_scan_exclusive_max({})",
            "ballot({} & 1).x",
            "broadcast_first({})",
        )
        call = self.random.choice(forms).format(self.expression()[0])
        self.line(f"v{self.random.randrange(4)} += sub_group_{call};", "pass")

    def read_neighbours(self, together, loop):
        element, name, count = (
            self.random.choice(list(_ELEMENTS)),
            f"v{self.random.randrange(4)}",
            self.random.randint(2, 8),
        )
        start = self.random.choice(["2 * x", "3 * x", "4 * me", "8 * x", "800 - 4 * x", "x * {}u1", "{}(v3 & 1023)"])
        source, model = (
            f"((global const {element} *)data)[{start.format('(int)')} + ",
            f"views['{element}'][{start.format('')} + ",
        )
        if self.random.random() < 0.3:
            self.line(
                f"{{ uint sum = 0; for (int j = 0; j < u0 % 11; j++) sum = sum * 5 + {source}j]; {name} ^= sum; }}",
                f"{name} ^= sum(5**j * {model}u0 % 11 - 1 - j] for j in range(u0 % 11)) & M",
            )
            return
        places = self.random.sample(range(count), self.random.randint(2, count))
        sums = (" + ".join(f"{2 * place + 3} * {text}{place}]" for place in places) for text in (source, model))
        self.line(f"{name} += {next(sums)};", f"{name} = ({name} + {next(sums)}) & M")

    def write_record(self, together, loop, number=None, places=None):
        number = self.random.randrange(2) if number is None else number
        element, length, owner = self.layouts[number]
        array = f"((global {element} *)(out + {6 + number * RECORD_PLANES} * total))"
        for place in places or self.some_places(length):
            (source, model), index = (
                self.expression(depth=self.random.choice([0, 0, 0, 1])),
                f"{length} * {owner} + {place}",
            )
            mask = (1 << 8 * _ELEMENTS[element]) - 1
            self.line(f"{array}[{index}] = {source};", f"records[{number}][{index}] = {model} & {mask}")

    def some_places(self, length):
        return self.random.sample(range(length), self.random.choice([length, self.random.randint(1, length)]))

    def write_in_each_arm(self, together, loop):
        """Most arms end in the same stores, which can then be made once."""
        number = self.random.randrange(2)
        usual = self.some_places(self.layouts[number][1])
        heads = [("if ({}) {{", "if {}:"), ("}} else if ({}) {{", "elif {}:"), ("}} else {{", "else:")]
        for head in heads[:1] + self.random.choice([heads[1:], heads[1:2], heads[2:]]):
            self.line(*map(str.format, head, self.condition(uniform=self.random.random() < 0.3)))
            self.depth += 1
            self.block(self.random.randrange(2), False, loop)
            self.write_record(False, None, number, usual if self.random.random() < 0.8 else None)
            self.depth -= 1
        self.line("}", "")

    def leave(self, together, loop):
        word = self.random.choice(["break", "continue"] * 3 * (loop is not None) + ["return"])
        source, model = self.condition(uniform=bool(loop) and word != "return")
        if word == "return" and self.has_barriers and self.conforms:
            return
        if not loop or together or word == "return":
            self.line(f"if ({source}) {word};", f"if {model}: {word}")

    def branch(self, together, loop):
        uniform = self.random.random() < 0.4
        source, model = self.condition(uniform)
        self.line(f"if ({source}) {{", f"if {model}:")
        self.nested(together and uniform, loop)
        if self.random.random() < 0.5:
            self.line("} else {", "else:")
            self.nested(together and uniform, loop)
        self.line("}", "")

    def switch(self, together, loop):
        source, model = self.expression()
        self.line(f"switch ({source} % 5) {{", f"match {model} % 5:")
        self.depth += 1
        for value in self.random.sample(range(5), 2):
            self.line(f"case {value}:", f"case {value}:")
            self.nested(False, None, ("break;", "pass"))
        self.depth -= 1
        self.line("}", "")

    def repeat(self, together, loop):
        uniform, name = self.random.random() < 0.5, f"k{self.depth}"
        source, model = self.expression(uniform)
        self.line(
            f"for (uint {name} = 0, n = {source} % 4; {name} < n; {name}++) {{", f"for {name} in range({model} % 4):"
        )
        stays = together and uniform and self.has_barriers
        self.counters.append((name, stays))
        self.nested(stays, stays)
        self.counters.pop()
        self.line("}", "")

    def exchange(self, together, loop):
        source, model = self.expression()
        other = self.random.choice(
            ["(l + 1) % size", "size - 1 - l", "0", "max(l - 2, 0)", "l ^ (u0 & ((size & -size) - 1))"]
        )
        self.line(f"tile[l] = {source}; barrier(CLK_LOCAL_MEM_FENCE);", f"tile[l] = {model}\nyield")
        if self.random.random() < 0.3:
            self.line(
                "for (int r = size / 2; r; r /= 2) {\n"
                "    if (l < r) tile[l] += tile[l + r]; barrier(CLK_LOCAL_MEM_FENCE); }",
                "for r in (size >> n for n in range(1, size.bit_length())):\n"
                "    if l < r: tile[l] = (tile[l] + tile[l + r]) & M\n    yield",
            )
        name = f"v{self.random.randrange(4)}"
        self.line(f"{name} ^= tile[{other}]; barrier(CLK_LOCAL_MEM_FENCE);", f"{name} ^= tile[{other}]\nyield")

    def expected(self, data, u0, u1, global_size, local_size):
        """The outputs and the counters. A work-item that has returned holds up no barrier."""
        names = dict(_MODEL_NAMES)
        exec(self.model, names)
        width, height = global_size
        views = {element: memoryview(data.view(f"u{size}")) for element, size in _ELEMENTS.items()}
        out, counters = [0] * (6 * width * height), [0] * COUNTERS
        planes = np.zeros((2, RECORD_PLANES * width * height), np.uint32)
        records = [plane.view(f"u{_ELEMENTS[layout[0]]}") for plane, layout in zip(planes, self.layouts, strict=True)]
        shared = views["uint"], views, out, records, counters, u0, u1
        for top, left in itertools.product(range(0, height, local_size[1]), range(0, width, local_size[0])):
            rows, columns = range(height)[top : top + local_size[1]], range(width)[left : left + local_size[0]]
            tile, size = {}, len(rows) * len(columns)
            running = [
                names["model"](*shared, tile, x, y, width, width * height, local, size)
                for local, (y, x) in enumerate(itertools.product(rows, columns))
            ]
            while running:
                running = [item for item in running if next(item, "done") is None]
        out, counters = (np.array([value & 0xFFFFFFFF for value in values], np.uint32) for values in (out, counters))
        return np.concatenate([out, *planes]), counters
