"""What a prepared run would compute."""


def drain(prepared, backlog):
    keys = []
    while backlog:
        keys += prepared.plan.labels.unpack(backlog.take(slots=1))
    return keys


def first_keys(prepared):
    backlog, to_shard = prepared.schedule.begin(slots=2)
    assert not to_shard
    return drain(prepared, backlog)
