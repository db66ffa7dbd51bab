"""from_file and python -m widrow solve, on files whose answers are worked by hand."""

import numpy as np
import pytest
import widrow as wr
from widrow.__main__ import main

# A square with a diagonal. The best cut takes the four sides.
MAXCUT = "4 5\n1 2 1\n2 3 2\n3 4 3\n4 1 4.5\n1 3 1\n"
# -3 x1 - 4 x2 + x3 + 2 (x1 x2 - x2 x3) is least at (1, 1, 1).
BIQMAC = "3 5\n1 1 -3\n1 2 1\n2 2 -4\n2 3 -1\n3 3 1\n"
QUBO = "c the same\np qubo 0 3 3 2\n0 0 -3\n1 1 -4\n2 2 1\nc couplers\n0 1 2\n1 2 -2\n"
SAMPLES = {"maxcut": MAXCUT, "biqmac": BIQMAC, "qubo": QUBO}


@pytest.fixture
def written(tmp_path):
    def write(text):
        (path := tmp_path / "problem").write_bytes(text.encode())
        return path

    return write


@pytest.mark.parametrize("format", SAMPLES)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", " \t").replace("\n", "\n\n  ").rstrip(),
        lambda text: "# 1 2\n% é\nc 3 4\n" + text.replace("\n", " # note\n"),
        lambda text: text.replace(" 1\n", " +.1e1// one\r"),
        lambda text: text.replace(" 5\n", " 5 G1\n", 1).replace("3 3 2\n", "3 3 2 stray\n"),
    ],
)
def test_the_energy_is_the_files(format, change, written):
    machine = wr.BoltzmannMachine.from_file(written(change(SAMPLES[format])), format)
    if format == "maxcut":
        states, cuts = [[1, -1, 1, -1], [1, 1, 1, 1], [1, -1, -1, -1]], np.array([10.5, 0, 6.5])
        assert machine.energy(states).tolist() == (11.5 - 2 * cuts).tolist()
    else:
        assert machine.energy([[1, 1, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1]]).tolist() == [
            -6,
            -5,
            -5,
            -2,
        ]


@pytest.mark.parametrize(
    ("format", "text", "complaint"),
    [
        ("maxcut", "", "line 1: .* begins with"),
        ("maxcut", "1 2 1\n2 3 1\n", "line 1: .* begins with"),
        ("maxcut", QUBO, "line 2: .* begins with"),
        ("qubo", MAXCUT, "line 1: .* begins with"),
        ("maxcut", "\n3 2\n1 2 1\n", "line 2: the header claims 2 edges, but the file has 1"),
        ("maxcut", "3 1\n1 2 1\n\n2 3 1\n", "line 1: .* the first extra is on line 4"),
        ("qubo", QUBO.replace("3 3 2", "3 2 3"), "line 2: the header claims 2 nodes"),
        ("maxcut", "3 2\n1 2 1\n0 1 1\n", "line 3: there is no node 0"),
        ("maxcut", "3 2\n1 4 1\n2 1 1\n", "line 2: there is no node 4"),
        ("maxcut", "3 1\n1.5 2 1\n", "line 2: there is no node 1.5"),
        ("qubo", QUBO.replace("1 2 -2", "1 3 -2"), "line 8: there is no node 3"),
        (
            "maxcut",
            "3 3\n1 2 1\n2 3 1\n2 1 1\n",
            r"line 4: the pair \(1, 2\) is repeated from line 2",
        ),
        ("biqmac", "3 2\n1 1 1\n1 1 1\n", "line 3: .* repeated"),
        ("maxcut", BIQMAC, "line 2: an edge joins a node to itself"),
        ("maxcut", "3 1\n1 2\n", "line 2: expected three numbers"),
        ("maxcut", "3 1\n1 2 1,5\n", "line 2: expected three numbers"),
        ("maxcut", "3 2\n1 2 1\nc\n1 3 1 1\n2 3 x\n", "line 4: .* got '1 3 1 1'"),
        ("maxcut", "3 1\n1 2 1\0\n", "line 2: expected three numbers"),
        ("maxcut", "3 1\n1 2 1e999\n", "line 2: the weight is inf"),
        ("maxcut", "3 1\n1 4294967298 1\n", "line 2: there is no node 4294967298"),
        ("maxcut", "3 1\n1 2 nan\n", "line 2: the weight is nan"),
        ("maxcut", "2000000000 1\n1 2 1\n", "line 1: the header claims 2000000000 nodes"),
        ("maxcut", "3 99999999999999999999\n1 2 1\n", "line 1: the header claims"),
        ("gset", MAXCUT, "format must be"),
    ],
)
def test_a_fault_is_named_with_its_line(format, text, complaint, written):
    with pytest.raises(ValueError, match=complaint):
        wr.BoltzmannMachine.from_file(written(text), format)


@pytest.mark.parametrize(
    ("format", "printed", "states"),
    [
        ("maxcut", "cut 10.5", [[1, -1, 1, -1], [-1, 1, -1, 1]]),
        ("biqmac", "objective -6", [[1, 1, 1]]),
        ("qubo", "objective -6", [[1, 1, 1]]),
    ],
)
def test_the_command(format, printed, states, written, tmp_path, capsys):
    options = ["--format", format, "--target", printed.split()[1], "--output", str(tmp_path / "x")]
    assert main(["solve", str(written(SAMPLES[format])), *options]) == 0
    assert capsys.readouterr().out.splitlines()[:2] == [printed, "stop goal"]
    assert np.loadtxt(tmp_path / "x").tolist() in states


def test_the_command_names_a_fault_without_a_traceback(written, capsys):
    assert main(["solve", str(written("3 1\n1 7 1\n")), "--format", "maxcut"]) == 1
    assert "line 2: there is no node 7" in capsys.readouterr().err
