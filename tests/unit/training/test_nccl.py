"""Reading NCCL's output, choosing the tests, and laying a fault on the right node. The figures are made up."""

from dataclasses import replace

import pytest

from gpu_platform.gates.nccl.ends import AllReduce, End, all_reduces
from gpu_platform.gates.nccl.output import Output, parse
from gpu_platform.gates.nccl.run import second_opinions
from gpu_platform.gates.nccl.trials import Result
from gpu_platform.gates.nccl.verdict import judge
from gpu_platform.gates.verify.targets import Target

ROWS = {
    "with a root": "  8589934592    2147483648     float     sum      -1    31540  272.35  476.61      0    31522  272.51  476.89      0",  # noqa: E501
    "with no root": "  8589934592    2147483648   float     sum    31540  272.35  476.61  2e-07    31522  272.51  476.89  2e-07",  # noqa: E501
    "with no operation": "  8589934592    2147483648   float    31540.1  272.35  476.61  0e+00    31522  272.51  476.89  0e+00",  # noqa: E501
    "unchecked": "  8589934592  2147483648  float  sum  -1  31540  272.35  476.61  N/A  31522  272.51  476.89  N/A",
    "ours": "8589934592 2147483648 float sum -1 31540.0 272.35 476.61 0",
}


@pytest.mark.parametrize("prefix", ["", "[1,0]<stdout>:", "[default0]:", " 0: "])
@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_the_largest_message_counts_in_each_layout_of_nccl_tests(row, prefix):
    lines = [
        "# nThread 1 nGpus 8 minBytes 8 maxBytes 8589934592 step: 2(factor) warmup iters: 5 iters: 20 validation: 1",
        "#  Rank  0 Group  0 Pid   81 on     node-a device  0 [0x1b] NVIDIA H100 80GB HBM3",
        "           8             2     float     sum      -1    41.20    0.00    0.00      0    40.9  0.00  0.00  0",
        row,
        "# Out of bounds values : 0 OK",
        "# Avg bus bandwidth    : 133.7 ",
    ]
    output = parse("\r\n".join(prefix + line for line in lines))
    assert (output.size, output.bus_bandwidth, output.wrong) == (2**33, 476.61, 0)


@pytest.mark.parametrize(
    ("lines", "is_tcp"),
    [
        (["NET/IB : No device found.", "Using network Socket"], True),
        (["NET/Socket : Using [0]eth0:10.0.0.4<0>", "Using network IB"], False),
        (["Using network IBext_v8"], False),
        (["NET/OFI Selected Provider is efa (found 4 nics)", "Using network AWS Libfabric"], False),
        (["NET/OFI Selected provider is efa, fabric is efa-direct (found 32 nics)", "Using network Libfabric"], False),
        (["NET/OFI Selected provider is tcp, fabric is 10.0.0.0/16 (found 1 nics)", "Using network Libfabric"], True),
        (["Channel 00/0 : 7[7] -> 8[0] [send] via NET/Socket/0"], True),
        (["Using network IB", "Using network Socket"], True),
    ],
)
def test_the_network_that_nccl_names(lines, is_tcp):
    output = parse("".join(f"node-a:81:140 [0] NCCL INFO {line}\n" for line in lines))
    assert (bool(output.networks), output.is_tcp) == (True, is_tcp)


def test_wrong_values_and_a_run_that_was_cut_short():
    assert parse("# Out of bounds values : 248 FAILED").wrong == 248
    cut = parse("node-a:81:140 [0] misc/ibvwrap.cc:160 NCCL WARN Call to ibv_reg_mr failed")
    assert (cut.wrong, cut.bus_bandwidth, len(cut.complaints)) == (None, None, 1)


def end(name, **fields):
    return replace(End(Target(name, (), False), 8, "NVIDIA-H100-80GB-HBM3", "", "train", "rdma/ib", 1), **fields)


def test_only_like_nodes_are_paired_and_each_has_two_partners():
    ends = [*map(end, "abc"), end("d", product="NVIDIA-L4", gpus=1), end("e", alone="its pool has no fabric")]
    names = ["".join(test.names) for test in all_reduces(ends)]
    assert sorted(names) == ["a", "ab", "b", "bc", "c", "ca", "e"]
    assert [test.names for test in all_reduces([end("a", gpus=1), end("b", gpus=1)])] == [("a", "b")]


def results(tests, slow="", tcp="", hangs=""):
    def result(test):
        speed = 90.0 if set(slow) & set(test.names) else 370.0
        outputs = {name: Output(speed, 2**33, 0, ("Socket" if name in tcp else "IB",), ()) for name in test.names}
        return Result(test, outputs, "it did not finish in 900 s" if set(hangs) & set(test.names) else "")

    return [result(test) for test in tests if len(test.ends) > 1]


def blamed(nodes, **faults):
    found = results(all_reduces(map(end, nodes)), **faults)
    found += results(second_opinions(found), **faults)
    return {(each.code, each.severity, *each.subjects) for each in judge(found) if each.severity != "info"}


def test_a_fault_is_laid_on_its_own_node_and_not_on_its_partners():
    assert blamed("abcde") == set()
    assert blamed("abc", slow="a") == {("nccl-slow-node", "warning", "a")}
    assert blamed("abcdefg", slow="bd") == {("nccl-slow-node", "warning", name) for name in "bd"}
    assert blamed("ab", tcp="b") == {("nccl-tcp-fallback", "error", "b")}
    assert blamed("abcdefg", hangs="bd") == {("nccl-failed", "error", "b", "d")}


def test_tcp_only_warns_where_there_is_no_fabric():
    test = AllReduce(tuple(end(name, fabric="", devices=0) for name in "ab"))
    assert [(each.code, each.severity) for each in judge(results([test], tcp="ab"))] == [
        ("nccl-tcp-fallback", "warning")
    ]


def test_a_run_that_names_no_network_does_not_pass():
    silent = Result(AllReduce((end("a"), end("b"))), dict.fromkeys("ab", Output(370.0, 2**33, 0, (), ())))
    assert [each.code for each in judge([silent])] == ["nccl-failed"]
