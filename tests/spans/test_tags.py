"""--by tag:KEY and --tag, against the arithmetic of seeded scripts."""
import collections
import random

import pytest

from conftest import analyze, compile_program, record

ROUTES = ["/a", "/a/b", "/b=c", "<b>"]


def play(folder, script, name="profile.sqlite"):
    return record(folder, compile_program("scripted.c", "-fno-builtin"), name=name,
                  input="\n".join(script) + "\n", env={"HEAPPROF_INSPECT": 1})


def groups(run, metric, *options):
    found = run.json("--by", "tag:route", "--metric", metric, *options)["groups"]
    return {row["name"]: row["self"] for row in found}


def draw(seed):
    """A script, and by metric a list of amounts, each with its calls' tags from the outermost."""
    dice, script, calls, live = random.Random(seed), [], [], {}
    amounts = collections.defaultdict(list)
    lost, peak = [], 0
    for slot in range(1000):
        verb = dice.choice(["begin", "end", "end", "tag", "alloc", "alloc", "free", "lose", "copy"])
        size = dice.randrange(300, 9000)
        if verb == "begin":
            calls.append({})
            script.append(verb)
        elif verb == "end" and calls:
            calls.pop()
            script.append(verb)
        elif verb == "tag" and calls:
            key, value = dice.choice(["route", "route", "router"]), dice.choice(ROUTES)
            calls[-1][key] = value
            script.append(f"tag {key} {value}")
        elif verb == "alloc":
            live[slot] = (size, list(calls))
            amounts["allocated"].append(live[slot])
            amounts["allocations"].append((1, list(calls)))
            script.append(f"alloc {slot} {size}")
            if (held := sum(each for each, _ in [*live.values(), *lost])) > peak:
                peak, amounts["peak"] = held, [*live.values(), *lost]
        elif verb in ("free", "lose") and live:
            chosen = dice.choice(list(live))
            lost += [live.pop(chosen)][:verb == "lose"]
            script.append(f"{verb} {chosen}")
        elif verb == "copy":
            amounts["copied"].append((size, list(calls)))
            script.append(f"copy {size}")
    amounts.update(live=[*live.values(), *lost], leaked=lost)
    return script + ["end"] * len(calls), amounts


def value_of(calls, key="route"):
    return next((tags[key] for tags in reversed(calls) if key in tags), "(none)")


@pytest.mark.parametrize("seed", range(3))
def test_each_metric_is_grouped_and_filtered_by_the_innermost_tag(seed, tmp_path):
    script, amounts = draw(seed)
    run = play(tmp_path, script)
    for metric, rows in amounts.items():
        expected = collections.Counter()
        for amount, calls in rows:
            expected[value_of(calls)] += amount
        assert groups(run, metric) == expected, metric
    either = run.json("--tag", "route=/a", "--tag", "route=/b=c")["totals"]
    for metric in ("allocated", "live", "leaked", "copied"):
        assert either[f"{metric}_bytes"] == sum(
            amount for amount, calls in amounts[metric] if value_of(calls) in ("/a", "/b=c"))


SERVICE = ["begin", "alloc 0 1000000", "mark early", "tag route /big", "tag user ann", "end",
           "begin", "tag route /big", "tag user bob", "alloc 1 70", "end", "alloc 2 5"]


def test_a_tag_counts_though_it_is_set_after_the_period(tmp_path):
    assert groups(play(tmp_path, SERVICE), "live", "--at", "early") == {"/big": 1000000}


def test_tags_with_different_keys_must_all_match(tmp_path):
    report = play(tmp_path, SERVICE).json("--tag", "route=/big", "--tag", "user=bob")
    assert (report["totals"]["allocated_bytes"], report["spans"][0]["calls"]) == (70, 1)


def test_pages_are_grouped_too(tmp_path):
    found = groups(play(tmp_path, SERVICE), "untouched")
    assert list(found) == ["/big"] and 1000000 - 2 * 65536 < found["/big"] < 1000000


def test_files_are_summed_and_compared_by_value(tmp_path):
    old = play(tmp_path, SERVICE, "old.sqlite")
    new = play(tmp_path, ["begin", "tag route /big", "alloc 0 30", "end"])
    assert groups(new, "allocated", old.profile) == {"/big": 1000100, "(none)": 5}
    rows = new.json("--by", "tag:route", "--metric", "allocated", "--diff", old.profile)["groups"]
    assert [(row["name"], row["before"]["self"], row["after"]["self"]) for row in rows] == [
        ("/big", 1000070, 30), ("(none)", 5, 0)]


@pytest.mark.parametrize("options, words", [
    (["--tag", "route=/bi"], "no span call has"), (["--tag", "route"], "KEY=VALUE"),
    (["--by", "tag:"], "tag:KEY")])
def test_a_tag_that_nothing_has_is_an_error(options, words, tmp_path):
    assert words in analyze(play(tmp_path, SERVICE).profile, *options, status=2).stderr
