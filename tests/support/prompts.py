"""Generated prompts and items, and what the real host and the harness make of each.

    python -m tests.support.prompts COUNT [FIRST_SEED]

compares that many, and prints each disagreement.
"""

import json
import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass

from curupira_sdk._host import prompts
from curupira_sdk._host.faults import HostError
from tests.support.tools import ZOO
from tests.support.world import World

PANIC = 101  # the host's exit code when its engine panics, which stops it as any error does
TEXTS = ["", "t", "Fix <it> & 'go'", "a\nb ", "7", "-1.50", "ação 🙂", "{{ id }} ${id}", 'a "b" \\']
ODD_JSON = ["NaN", "-0", "1e999", "1E2", str(2**64), '"\\ud800"', " [1] ", "[1,]", '{"a":1,"a":2}']
KEYS = ["a", "b", "items", "keys", "count", "_x", "Z"]
TEXT_FIELDS = ["title", "self", "name", "source", "range"]
ODD_FIELDS = ["a-b", "a b", "ação", "ac\u0327a\u0303o", "a\tb", "$", "_fields"]
ON_TEXT = (
    "upper lower title capitalize trim length int float list first last reverse lines split e "
    "tojson pprint string bool safe indent(2) replace('a','b') default('d') default('d',true) "
    "split('a') format(1) fromjson urlencode truncate(3) wordcount striptags"
)
ON_DATA = (
    "length list first last reverse sort unique min max sum join(',') tojson tojson(2) pprint "
    "string bool items dictsort default('d') batch(2) slice(2) select reject('none') e upper "
    "map('string') map(attribute='a') selectattr('a') attr('items') groupby('a') zip([1,2]) "
    "chain([1]) fromjson abs round int random"
)
METHODS = "items() keys() values() get('a') count(1) index(1) append(1) pop() copy() upper()"
TESTS = "defined undefined none mapping sequence iterable string number integer float boolean odd"
LITERAL_TEXT = [
    *("Do ", "\n", "  ", "\r\n", "$", "$$", "${", "}", "{", "$title", "$automation", "é"),
    *("$automation_x", "${HOME_FOLDER}", "${x-$automation}", "${repository}", "{# ${title} #}"),
    "{% raw %}{{ ${title} {% break %} {'b': 1}{% endraw %}",
    "{{ '{% break %} }} {' }}",
]
FAULTY_TEXT = ["${titel}", "${#a[@]}", "{{", "{% endif %}", "{{ nothing }}", "{{ cycler }}"]


@dataclass
class Sample:
    prompt: str
    item: dict[str, str]
    declared: list[str]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def sample(self):
        item = {name: self.pick(TEXTS) for name in [*TEXT_FIELDS, *ODD_FIELDS]}
        item["meta"] = json.dumps({key: self.data(1) for key in self.some(KEYS, 5)})
        item["rows"] = json.dumps([self.data(1) for _ in range(self.random.randrange(4))])
        item["odd"] = self.pick(ODD_JSON)
        declared = self.pick([list(item), []])
        if self.random.random() < 0.1:
            del item[self.pick(list(item))]
        return Sample("".join(self.piece() for _ in range(self.pick([1, 1, 2]))), item, declared)

    def some(self, choices, most):
        return self.random.sample(choices, self.random.randint(0, most))

    def data(self, depth):
        match self.random.randrange(6 if depth < 3 else 3):
            case 0:
                return self.pick(TEXTS)
            case 1 | 2:
                return self.pick([None, True, False, 0, 3, -2, 1.0, 2.5, 1e-7, 1e21, 2**63])
            case 3:
                return [self.data(depth + 1) for _ in range(self.random.randrange(3))]
        return {key: self.data(depth + 1) for key in self.some(KEYS, 3)}

    def text(self):
        name = self.pick([*TEXT_FIELDS, "automation", "_fields['a-b']", "_fields.title"])
        return "|".join([name, *self.some(ON_TEXT.split(), 2)])

    def value(self):
        value = self.pick(
            [
                *(["(meta|fromjson)", "(rows|fromjson)"] * 4),
                *("(odd|fromjson)", "_fields", "{'b': title, 'a': [1, {'d': 1, 'c': none}]}"),
                *("dict(b=1, a=2)", "[3, 1.5, 'x']"),
            ]
        )
        for _ in range(self.pick([0, 1, 1, 1, 2])):
            key = self.pick(KEYS)
            value = self.pick(
                [
                    *(f"({value}|{self.pick(ON_DATA.split())})" for _ in range(5)),
                    f"{value}.{key}",
                    f"({value}['{key}']|default('absent'))",
                    f"{value}[{self.pick(['0', '-1', '9', '1:', '::-1', 'true', '1.0'])}]",
                    f"{value}.{self.pick(METHODS.split())}",
                    f"[{value}]",
                ]
            )
        return value

    def expression(self):
        return self.pick(
            [
                *(self.value() for _ in range(4)),
                *(self.text() for _ in range(2)),
                f"{self.value()} is {self.pick(TESTS.split())}",
                f"{self.value()} {self.pick(['==', '<', '~', '+', 'in', 'or'])} {self.value()}",
                f"'a' in {self.value()}",
            ]
        )

    def piece(self):
        trim = self.pick(["", "", "-", "+"])
        body = self.pick(["{{ x }},", "{{ loop.index }}:{{ x|tojson }}\n"] * 4 + ["{% break %}"])
        return self.pick(
            [
                *(f"{{{{ {self.expression()} }}}}" for _ in range(6)),
                "".join(self.some(LITERAL_TEXT, 4)) + "${title}",
                f"${{{self.pick([*TEXT_FIELDS, *ODD_FIELDS, 'meta'])}}}",
                self.pick([*LITERAL_TEXT, *FAULTY_TEXT]),
                f"a\n  {{%{trim} if {self.expression()} %}}\ny{{% else {trim}%}} n{{% endif %}}\n",
                f"{{% for x in {self.value()} %}}{body}{{% else %}}none{{% endfor %}}",
                f"{{% for k, v in {self.value()}|items %}}{{{{ k }}}}={{{{ v }}}} {{% endfor %}}",
                f"{{% set x = {self.value()} %}}{{{{ x }}}}",
                f"{{% macro m(x) %}}{{{{ x }}}}{{{{ title }}}}{{% endmacro %}}"
                f"{{{{ m({self.value()}) }}}}",
            ]
        )


def by_the_host(sample, world):
    """The exit code of a dry run, and the prompt that it prints."""
    (world.root / "item.json").write_text(json.dumps([sample.declared, sample.item]))
    # The marks keep a prompt's own last newline apart from the one that the host prints.
    argv = [sys.executable, "-S", ZOO.with_name("one_item.py")]
    world.configure(argv, {"a": 'trigger_type = "ext/items"'}, prompt=f"<{sample.prompt}>")
    done = world.run("run", "--dry-run")
    printed = done.stdout.partition("--- prompt ---\n")[2].rpartition("\n--- end prompt ---")[0]
    return 1 if done.returncode == PANIC else done.returncode, printed


def by_the_harness(sample):
    fields = sample.item | {"automation": "a", "repository": "acme/api"}
    try:
        prompts.check(f"<{sample.prompt}>", sample.declared)
        return 0, prompts.render(f"<{sample.prompt}>", fields)
    except HostError as error:
        return 2 if error.rule == "prompt/valid" else 1, ""


if __name__ == "__main__":
    count, first = map(int, [*sys.argv[1:], 0][:2])
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        world = World(folder)
        for seed in range(first, first + count):
            sample = Generator(seed).sample()
            host, ours = by_the_host(sample, world), by_the_harness(sample)
            tally[f"agree on exit {host[0]}" if host == ours else "disagree"] += 1
            if host != ours:
                print(f"{seed}: {sample.prompt!r}\n  host {host}\n  ours {ours}", flush=True)
    print(dict(tally))
    sys.exit("disagree" in tally)
