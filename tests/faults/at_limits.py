"""Rule bases of a given size along each stated limit. All of them read the table that `table` makes."""

HEAD = "INPUT a: yes/no\nINPUT b: yes/no\nINPUT x: number 0 .. 9\n  high = rising(2, 7)\nOUTPUT y: well, ill\n"
TAIL = "DEFAULT y IS well WITH 0.3\n"


def base(condition, *statements):
    return "\n".join([HEAD, *statements, f"RULE last: IF {condition} THEN y IS ill", TAIL])


def nested(depth, wrappers, core):
    for level in range(depth):
        core = wrappers[level % len(wrappers)].format(core)
    return core


def junctions(depth):
    return base(nested(depth, ["a AND ({})", "b OR ({})"], "x IS high OR a"))


def counts(depth):
    return base(nested(depth, ["AT LEAST 2 OF (a, b, {})"], "x IS high"))


def negations(depth):
    return base("NOT " * depth + "a")


def long_sum(depth):
    return base("d > 3", "DERIVED d: number = x" + " + x" * depth)


def calls(depth):
    return base("d > 3", "DERIVED d: number = " + nested(depth, ["abs({})", "max(1, {})"], "x"))


def concepts(length):
    links = (f"CONCEPT c{n}\nRULE r{n}: IF c{n - 1} AND a THEN c{n}" for n in range(2, length + 1))
    return base(f"c{length}", "CONCEPT c1\nRULE r1: IF x IS high THEN c1", *links)


def derived(length):
    length -= 1  # The output is the last link.
    links = (f"DERIVED d{n}: number = d{n - 1} + 1" for n in range(2, length + 1))
    return base(f"d{length} > {length + 3}", "DERIVED d1: number = x", *links)


def only_ifs(length):
    length -= 1
    links = (f"INPUT i{n}: yes/no\n  ONLY IF i{n - 1} ELSE no" for n in range(2, length + 1))
    return base(f"i{length} OR a", "INPUT i1: yes/no\n  ONLY IF a ELSE no", *links)


def outputs(length):
    links = (f"OUTPUT o{n}: p, q\nRULE r{n}: IF o{n - 1} IS p THEN o{n} IS p" for n in range(2, length + 1))
    return base("a", "OUTPUT o1: p, q\nRULE r1: IF a THEN o1 IS p", *links)


def deep_chain(length, depth=99):
    """Both at once: every link of the chain lies at the bottom of a deep condition."""
    deep = nested(depth, ["a AND ({})", "b OR ({})"], "c{0} OR x IS high".replace("{0}", "@"))
    links = (f"CONCEPT c{n}\nRULE r{n}: IF {deep.replace('@', str(n - 1))} THEN c{n}" for n in range(2, length + 1))
    return base(f"c{length}", "CONCEPT c1\nRULE r1: IF x IS high THEN c1", *links)


def rules(count):
    return base("a", *(f"RULE r{n}: IF x > {n / 9999} AND b THEN y IS ill WITH 0.01" for n in range(1, count)))


def inputs(count):
    extra = [f"i{n}" for n in range(3, count)]
    return base(" OR ".join(["a", *extra]), *(f"INPUT {name}: yes/no" for name in extra))


def words(count):
    """The rule has seven words and signs besides its condition."""
    return base("NOT " * (count % 2) + " OR ".join(["a"] * ((count - 7) // 2)))


def size(count):
    text = base("a")
    return text + "#" * (count - len(text))


def table():
    rows = ((n % 2, n // 2 % 2, n % 10) for n in range(60))
    return "a,b,x,y\n" + "".join(f"{a},{b},{x},{'ill' if a and x > 4 else 'well'}\n" for a, b, x in rows)
