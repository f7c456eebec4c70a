"""The benchmark of replicas still runs. No time is asserted."""

import pytest

from benchmarks import replicas
from tests.replicas import servers


@pytest.mark.skipif(not replicas.STATUS.exists(), reason="it reads its memory as Linux gives it")
def test_both_tables_are_measured_at_a_small_scale(postgres, database, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert replicas.rate("htsm", servers.url(postgres.port, database), 2, 2, 20) > 0
    monkeypatch.setattr(replicas, "_SIZES", (1000,))
    replicas.start(postgres, 1)
    assert capsys.readouterr().out.count("| 1,000 objects that change | 1,0") == 1
