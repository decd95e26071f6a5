"""Every system gets the same clips, and the record says how its settings were chosen."""

import pytest

import speechtox
from speechtox.systems.classical import Classical
from speechtox.systems.neural import Neural
from support.common import RESULTS, saved, written

NETWORK = "cnn:max_epochs=4:min_steps=0:patience=2"


@pytest.fixture
def fits_seen(monkeypatch):
    """For each call of a `fit`: its training sentences, its dev sentences and the epochs that it was told."""
    seen = []
    for kind in (Neural, Classical):

        def spying(system, train, dev, context, fit=kind.fit):
            seen.append((set(train.text), set(dev.text), context.epochs))
            fit(system, train, dev, context)

        monkeypatch.setattr(kind, "fit", spying)
    return seen


@pytest.mark.parametrize(("system", "tried"), [(NETWORK, 2), ("ngram", 4)])
def test_without_a_dev_split_the_last_fit_gets_the_whole_fold(texts, fits_seen, system, tried):
    texts = texts.replace({"split": {"dev": "train"}})
    speechtox.bench(saved(texts), systems=system)
    *trials, (train, dev, epochs) = fits_seen
    assert (train, dev) == (set(texts.transcript[texts.split == "train"]), set())
    assert all(inner | held == train and held and not inner & held for inner, held, _ in trials)

    (fit,) = RESULTS.records()[0].fits
    assert fit.train_clips == 32
    assert len({str(trial.settings) for trial in fit.trials}) == len(trials) == tried
    assert [(trial.train_clips, trial.dev_clips) for trial in fit.trials] == [(len(a), len(b)) for a, b, _ in trials]
    best = max(fit.trials, key=lambda trial: (trial.dev_macro_f1, -trial.dev_loss))
    assert (fit.settings, fit.history, epochs) == (best.settings, best.history, best.best_epoch)
    assert len(fit.refit_history) == (epochs or 0)


@pytest.mark.parametrize("system", [NETWORK, "ngram", "ngram:estimator.C=1"])
def test_a_bench_keeps_the_dev_split_out_and_train_takes_it_in(texts, fits_seen, system):
    train, dev = (set(texts.transcript[texts.split == split]) for split in ("train", "dev"))
    speechtox.bench(saved(texts), systems=system)
    assert all(seen == train for seen, _, _ in fits_seen)
    fits_seen.clear()
    speechtox.train(saved(texts), system, "model")
    assert all(seen[:2] == (train, dev) for seen in fits_seen[:-1])
    assert fits_seen[-1][:2] == (train | dev, set())


def test_a_published_number_of_epochs_needs_no_inner_split(texts, fits_seen):
    system = "cnn:optimisation.learning_rate=0.01:max_epochs=3:patience=null"
    speechtox.bench(saved(texts.replace({"split": {"dev": "train"}})), systems=system)
    assert [(len(train), len(dev)) for train, dev, _ in fits_seen] == [(32, 0)]
    assert len(RESULTS.records()[0].fits[0].history) == 3


def test_a_system_that_cannot_be_refitted_records_the_clips_that_it_had(texts, fits_seen, monkeypatch):
    monkeypatch.setattr(Neural, "best_epoch", lambda _: None)
    speechtox.bench(saved(texts.replace({"split": {"dev": "train"}})), systems=NETWORK)
    assert RESULTS.records()[0].fits[0].train_clips == len(fits_seen[-1][0]) < 32


def test_one_fold_runs_on_request_and_is_the_same_clips_under_any_seed(texts):
    saved(texts.drop(columns="split"))
    evaluations = "{cv-grouped: {protocol: cv-grouped}, one-fold: {protocol: one-fold, on_request: true}}"
    card = written("card.yaml", f"name: clips\ntable: clips.csv\nevaluations: {evaluations}")
    assert set(speechtox.bench(card, systems="majority").evaluation) == {"cv-grouped"}
    table = speechtox.bench(card, systems="lookup", evaluations="one-fold", seeds=2, first_seed=100)
    assert set(table.evaluation) == {"cv-grouped", "one-fold"}
    *asked, whole = RESULTS.records()
    assert [record.seed for record in asked] == [100, 101]
    assert all([fit.ids for fit in record.fits] == [whole.fits[0].ids] for record in asked)
