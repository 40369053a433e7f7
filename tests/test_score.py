"""`score` on lists and score files as toolkits and people write them."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_curve

from voxspace.batch.scores import FILES
from voxspace.cli import main
from voxspace.corpus.readers.trial_lists import read_scores, read_trials
from voxspace.corpus.readers.trial_speakers import trial_speakers
from voxspace.errors import InputError
from voxspace.experiments.scored_trials import CLLR, EER, ScoredTrials

KALDI = "a-1 a-2 target\na-1 b-2 nontarget\nb-1 b-2 target\n"
SCORES = "b-1 b-2 3\na-1 a-2 1.5\na-1 b-2 -2\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("trials", "scores"),
    [
        (KALDI, SCORES + SCORES + "c d 9\n"),
        (KALDI + KALDI, "3 b-1 b-2\r\n\r\n1.5\ta-1  a-2\r\n-2e0 a-1 b-2"),
        ("enrol test target\n" + KALDI, "enrol test score\n" + SCORES),
        (
            "label a b\n1 a-1 a-2\n0 a-1 b-2\n1 b-1 b-2",
            "b-1 b-2 3 target\na-1 a-2 1.5 target\na-1 b-2 -2 nontarget",
        ),
        (KALDI.replace(" ", ","), "b-1;b-2;3\na-1;a-2;1,5\na-1;b-2;-2\n"),
        (KALDI, "# SpeechBrain\nb-1 b-2 1 3\na-1 a-2 1 1.5\na-1 b-2 0 -2\n"),
        ("1\ta 1\ta 2\n0\ta 1\tb 2\n1\tb 1\tb 2\n", "b 1\tb 2\t3\na 1\ta 2\t1.5\na 1\tb 2\t-2\n"),
        ("1 01 target\n1 1.0 nontarget\n0 1.0 target\n", "3 0 1.0\n1.5 1 01\n-2 1 1.0\n"),
        ("1 7 07\n0 7 3\n1 NA 3\n", "NA 3 3\n7 07 1.5\n7 3 -2\n"),
    ],
)
def test_every_form_gives_the_same_trials(write, trials, scores, encoding):
    listed = read_trials(write("trials", trials, encoding), [])
    assert listed.target.tolist() == [True, False, True]
    assert read_scores(write("scores", scores, encoding), listed, []).tolist() == [1.5, -2, 3]


@pytest.mark.parametrize(
    ("trials", "scores", "message"),
    [
        (KALDI, "b-1 b-2 3\na-1 a-2 1\n", r"no score for 1 of the 3 trials: a-1 b-2 \(.*trials:2\)"),
        (KALDI, "b-2 b-1 3\na-2 a-1 1\nb-2 a-1 0", "swapped"),
        (KALDI, SCORES + "a-1 a-2 7\n", "lines 2, 4 give different scores"),
        (KALDI, SCORES.replace("1.5", "nan"), "scores:2: .*not a number"),
        (KALDI, SCORES.replace(" 1.5", ""), "scores:2: it has 2 fields"),
        (KALDI, SCORES.replace("\n", " target\n"), "scores:3: .*label"),
        (KALDI, "", "empty"),
        (KALDI, "a b c d e f g h\n" + SCORES, "too many fields"),
        (KALDI + "a-1 a-2 nontarget", SCORES, "opposite label on line 4"),
        (KALDI.replace("a-2 target", "a-2 targt"), SCORES, "trials:1: 'targt'"),
        (KALDI.replace("nontarget", "target"), SCORES, "no non-target"),
        (SCORES, KALDI, "no trials with labels|not a label"),
        ("1 0 0\n0 0 1\n1 1 1\n", SCORES, "could be the label"),
        ("1 2 target\n2 1 nontarget\n", "1 2 1\n2 1 2\n", "cannot be told"),
    ],
)
def test_faults_are_named(write, trials, scores, message):
    with pytest.raises(InputError, match=message):
        read_scores(write("scores", scores), read_trials(write("trials", trials), []), [])


def speakers_of(write, enrol, test, utt2spk=None):
    labels = ["nontarget", "target"]
    lines = [f"{enrol.format(a)} {test.format(b)} {labels[a == b]}\n" for a in range(3) for b in range(3)]
    table = utt2spk and write("utt2spk", utt2spk)
    return [
        side.tolist() for side in trial_speakers(read_trials(write("trials", "".join(lines)), []), table, [])
    ]


@pytest.mark.parametrize(
    "naming",
    [
        ("id{}/x-y_z/1.wav", "id{}/v/2.wav"),
        ("/data/wav/id{}/x/1.wav", "/data/wav/id{}/v/2.wav"),
        ("enrol/s{}/1.wav", "test/s{}/2.wav"),
        ("s{}_a", "s{}-b"),
        ("spk_{}", "spk_{}_b"),
        ("{}", "{}-7"),
        ("e{}", "t{}.wav", "e0 a\ne1 b\ne2 c\nt0 a\nt1 b\nt2 c\n"),
        ("s{}", "t{}", "t0 s0\nt1 s1\nt2 s2\n"),
        ("{}", "t{}", "t0 0\nt1 1\nt2 2\n0 1\n"),
    ],
)
def test_speakers_are_found(write, naming):
    assert speakers_of(write, *naming) == [[0, 0, 0, 1, 1, 1, 2, 2, 2], [0, 1, 2] * 3]


@pytest.mark.parametrize(
    ("naming", "message"),
    [
        (("e{}", "t{}"), "--utt2spk"),
        (("e{}", "t{}", "e0 a\ne1 b\ne2 c\nt0 a\nt1 b\n"), "no speaker for 1 of the ids: t2"),
        (("e{}", "t{}", "e0 a\ne1 a\ne2 c\nt0 a\nt1 a\nt2 c\n"), "contradict 2 of the 9"),
    ],
)
def test_speakers_that_do_not_fit_are_refused(write, naming, message):
    with pytest.raises(InputError, match=message):
        speakers_of(write, *naming)


def test_reversed_and_infinite_scores_are_ranked_as_given_and_noted(write):
    result = ScoredTrials(write("trials", KALDI), write("s", "a-1 a-2 -inf\na-1 b-2 5\nb-1 b-2 1\n"))
    assert result.measures["s"][EER].value == 100
    assert "Infinite" in result.measures["s"][CLLR]
    assert any("wrong way" in note and "0.00%" in note for note in result.notes)


def test_the_command_compares_two_files_of_one_name(write, tmp_path):
    rng = np.random.default_rng(0)
    pairs = [(a, b, take) for a in range(15) for b in range(15) for take in range(6)]
    target = np.array([a == b for a, b, _ in pairs])
    ids = [f"id{a}/x/0.wav id{b}/y/{take}.wav" for a, b, take in pairs]
    trials = write(
        "trials", "".join(f"{label:d} {pair}\n" for label, pair in zip(target.tolist(), ids, strict=True))
    )
    systems = {name: gap * (target - 0.5) + rng.normal(size=len(ids)) for name, gap in [("a", 3), ("b&c", 1)]}
    files = [
        write(f"{name}/scores", "".join(f"{ids[row]} {values[row]}\n" for row in rng.permutation(len(ids))))
        for name, values in systems.items()
    ]
    out = tmp_path / "out"
    command = [
        "score",
        str(trials),
        *map(str, files),
        "--out",
        str(out),
        "--p-target",
        "0.05",
        "--c-miss",
        "10",
    ]
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 0, result.output
    assert {path.relative_to(out).as_posix() for path in out.rglob("[!.]*.*")} == set(FILES)
    table = pd.read_csv(out / "results.csv").set_index(["row", "column"])
    for name, values in systems.items():
        false, hits, _ = roc_curve(target, values)
        cell = table.loc[f"{name}/scores", "minDCF"]
        assert cell["value"] == pytest.approx((1 - hits + 1.9 * false).min(), abs=1e-5)
        assert cell["ci_low"] < cell["value"] < cell["ci_high"]
    assert pd.read_csv(out / "verdicts.csv")["verdict"].tolist() == ["holds"] * 3
    assert "b&amp;c/scores" in (out / "report.html").read_text(encoding="utf-8")

    (out / "results.csv").write_text("mine")
    assert CliRunner().invoke(main, command).exit_code == 2
    assert (out / "results.csv").read_text() == "mine"
