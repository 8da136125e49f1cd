from acmctl.signals.reading import from_values


def entry(name, parent, role="user"):
    return {"type": "message", "id": name, "parentId": parent, "message": {"role": role, "content": name}}


def read(*values):
    return from_values([{"type": "session", "id": "header"}, *values], "session")


def test_the_child_of_a_dropped_entry_gets_its_parent():
    trace = read(entry("a", None), entry("b", "a", "assistant"), entry("c", "b"))
    header, a, _, c = trace.records
    assert trace.format.repair_edits(trace.episodes[0], [header, a, c], {}) == {(3, "parentId"): "a"}


def test_a_branch_that_was_left_is_not_read():
    trace = read(entry("a", None), entry("b", "a", "assistant"), entry("left", "b"), entry("taken", "b"))
    assert [segment.text for segment in trace.segments] == ["a", "b", "taken"]


def test_a_summary_gives_way_to_the_entries_behind_it():
    summary = {"type": "compaction", "summary": "So far"}
    assert [segment.text for segment in read(entry("a", None), summary).segments] == ["a"]
    assert [segment.text for segment in read(summary, entry("a", None)).segments] == ["So far", "a"]
