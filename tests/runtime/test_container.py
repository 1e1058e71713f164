from math import inf

import pytest

from cliquewise.runtime import memory, threads
from cliquewise.runtime.container import container_bytes, container_cores

MACHINES = {
    "no control groups": (None, {}, inf, inf),
    "no limits": ("0::/", {"memory.max": "max", "cpu.max": "max 100000"}, inf, inf),
    "a container": ("0::/", {"memory.max": "536870912", "cpu.max": "150000 100000"}, 2**29, 2),
    "a step of a batch job": (
        "0::/job/step",
        {
            "job/memory.max": "1000",
            "job/step/memory.max": "2000",
            "job/cpu.max": "5000 100000",
            "other/memory.max": "1",
        },
        1000,
        1,
    ),
    "version 1, where a container sees its path on the host": (
        "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/",
        {"memory/memory.limit_in_bytes": "4096", "cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"},
        4096,
        3,
    ),
    "version 1 with no quota": ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, inf, inf),
}


@pytest.mark.parametrize("machine", MACHINES)
def test_the_tightest_limit_of_any_enclosing_group_counts(machine, tmp_path):
    groups, settings, size, cores = MACHINES[machine]
    files = {f"sys/fs/cgroup/{name}": text for name, text in settings.items()}
    for name, text in (files | {"proc/self/cgroup": groups} if groups else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (container_bytes(tmp_path), container_cores(tmp_path)) == (size, cores)


def test_the_defaults_keep_within_the_container_and_a_users_choice_stands(monkeypatch):
    monkeypatch.setattr(memory, "container_bytes", lambda: 1000)
    monkeypatch.setattr(threads, "container_cores", lambda: 1)
    assert (memory.memory_budget(None), memory.memory_budget("2kB"), threads.thread_count()) == (500, 2000, 1)
    with threads.thread_limit(3):
        assert threads.thread_count() == 3
