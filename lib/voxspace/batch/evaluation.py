"""A saved model on labelled data: check the input, evaluate, and publish the report."""

import os
from pathlib import Path

from matplotlib import rc_context
from sklearn.utils.validation import check_is_fitted

from voxspace.batch.evaluation_pages import FILES, language_page, speaker_page
from voxspace.batch.output import Output
from voxspace.batch.page import Page
from voxspace.corpus import Corpus, load_corpus
from voxspace.corpus.audio.inventory import file_digest
from voxspace.corpus.listing import Task
from voxspace.corpus.loading import is_corpus_name
from voxspace.corpus.options import split_options
from voxspace.errors import InputError
from voxspace.experiments.evaluation import LanguageEvaluation, SpeakerEvaluation
from voxspace.storage.archive import kind_of
from voxspace.systems import LanguageIdentifier, SpeakerVerifier
from voxspace.systems.speaker.calibration import check_rate

Model = LanguageIdentifier | SpeakerVerifier


def evaluate(
    model: Model | str | os.PathLike[str],
    corpus: Corpus | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    false_accept: float | None = None,
    skip_bad: bool = False,
) -> LanguageEvaluation | SpeakerEvaluation:
    """Apply a trained model to a labelled corpus, and write ``report.html``, ``results.csv`` and scores in `out`.

    Parameters
    ----------
    model : a fitted model, or the path of a saved one
    corpus : a corpus of audio, its name or its path
        If it has a test split, only that is tested. Items that the model was trained on are left out.
    false_accept : float, optional
        For a speaker model: the share of impostors to let in, in place of the one that it was trained with.
    skip_bad : bool
        Leave out unusable items, and list them.
    """
    source = {"model": "not saved"}
    if isinstance(model, str | os.PathLike):
        path = Path(model).expanduser()
        model = load_model(path)
        source = {"model": path.name, "model_sha256": file_digest(path)}
    check_is_fitted(model)
    task: Task = "speaker" if isinstance(model, SpeakerVerifier) else "language"
    if false_accept is not None and task == "language":
        raise InputError(
            "The false-accept rate is a setting of speaker models, and this is a language model."
        )
    if false_accept is not None:
        check_rate(false_accept)
    output = Output(Path(out))
    if not isinstance(corpus, Corpus):
        check_apart(output, corpus)
    output.prepare("evaluate", FILES[task])
    if not isinstance(corpus, Corpus):
        corpus = load_corpus(corpus, skip_bad=skip_bad, task=task)
    if corpus.content != "audio":
        raise InputError(f"A model is evaluated on audio, and {corpus.name} holds {corpus.content}.")

    title = f"A {task} model on {corpus.name}"
    parameters = {**source, "skip_bad": skip_bad, "seed": 0}
    result: LanguageEvaluation | SpeakerEvaluation
    with rc_context():
        if isinstance(model, SpeakerVerifier):
            stated = false_accept or model.false_accept
            page = Page("evaluate", title, {**parameters, "false_accept": stated})
            result = SpeakerEvaluation(model, corpus, false_accept=false_accept, skip_bad=skip_bad)
            speaker_page(page, result, stated)
        else:
            page = Page("evaluate", title, parameters)
            result = LanguageEvaluation(model, corpus)
            language_page(page, result)
    page.publish(output)
    return result


def load_model(path: Path) -> Model:
    """A saved model of either kind."""
    kind = kind_of(path)
    if kind not in ("language model", "speaker model"):
        raise InputError(
            f"{path} is a voxspace {kind}. Give a language or speaker model that `voxspace train` wrote."
        )
    return LanguageIdentifier.load(path) if kind == "language model" else SpeakerVerifier.load(path)


def check_apart(output: Output, corpus: str | os.PathLike[str]) -> None:
    """Refuse to write into a corpus's folder, where the new files might later be read as the corpus."""
    corpus, _ = split_options(corpus)
    if isinstance(corpus, str) and (not corpus or is_corpus_name(corpus)):
        return
    if output.root.resolve().is_relative_to(Path(corpus).expanduser().resolve()):
        raise InputError(f"{output.root} lies in the corpus, which is left as it is. Choose another folder.")
