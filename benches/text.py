"""Sparse text and embeddings: banking77, with 770 of its 10,003 training rows and `LinearSVC`."""

import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import common
from common import header, row
from coresift import (
    AutoSelector,
    ImportanceSample,
    RandomSample,
    Representatives,
    SummarySample,
    TeacherSample,
)
from large_tasks import read, timed

KEPT, SEEDS = 770, 3
MODEL = "Xenova/all-MiniLM-L6-v2"
warnings.simplefilter("ignore")


class Texts(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray

    def error(self, rows: Any) -> float:
        model = LinearSVC(random_state=0).fit(self.X[rows], self.y[rows])
        return 1 - model.score(self.X_test, self.y_test)


def embed(texts: list[str]) -> np.ndarray:
    """The mean of the tokens' vectors, at unit length. It is kept between runs."""
    if not (path := Path(tempfile.gettempdir()) / "coresift-banking77.npy").exists():
        from huggingface_hub import hf_hub_download
        from onnxruntime import InferenceSession, SessionOptions
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
        (options := SessionOptions()).intra_op_num_threads = 1
        network = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)
        vectors = np.empty((len(texts), 384), np.float32)
        for rows in np.array_split(np.argsort(list(map(len, texts))), 400):
            tokens = [tokenizer.encode(texts[own]) for own in rows]
            lengths = np.array([sum(own.attention_mask) for own in tokens])
            mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
            ids = np.zeros_like(mask)
            ids[mask > 0] = np.concatenate(
                [own.ids[:n] for own, n in zip(tokens, lengths, strict=True)]
            )
            feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            vectors[rows] = np.einsum("itj,it->ij", network.run(None, feed)[0], mask)
        np.save(path, normalize(vectors))
    return np.load(path)


def banking(form: str, inner: bool = False) -> Texts:
    """With `inner`, a fifth of the training rows take the test rows' place."""
    table = read("text/banking77")
    texts, y = table["text"].to_numpy(), table["category"].to_numpy().astype(str)
    train, test = (np.flatnonzero(table["split"] == own) for own in ("train", "test"))
    if inner:
        train, test = np.delete(train, np.s_[::5]), train[::5]
    if form == "TF-IDF":
        X = TfidfVectorizer(ngram_range=(1, 2)).fit(texts[train]).transform(texts)
    else:
        X = embed(texts.tolist())
    return Texts(X[train], y[train], X[test], y[test])


def class_by_class(texts: Texts, seed: int) -> np.ndarray:
    """The rows nearest to ten of scikit-learn's centres in each class."""
    classes = [np.flatnonzero(texts.y == label) for label in np.unique(texts.y)]
    means = KMeans(KEPT // len(classes), n_init=1, random_state=seed)
    return np.concatenate(
        [own[means.fit_transform(texts.X[own]).argmin(axis=0)] for own in classes]
    )


def errors(*forms: str) -> None:
    """The mean of three seeds, on one thread."""

    def ours(kind: Callable[..., Any], has_labels: bool = True) -> Callable[[Texts, int], Any]:
        def choose(texts: Texts, seed: int) -> np.ndarray:
            selector = kind(keep=KEPT, random_state=seed)
            return selector.fit(texts.X, texts.y if has_labels else None).sample_indices_

        return choose

    methods = {
        "random, by class": ours(RandomSample),
        "scikit-learn's k-means, by class": class_by_class,
        "`Representatives`": ours(Representatives),
        "`TeacherSample`": ours(partial(TeacherSample, LinearSVC())),
        "`AutoSelector`": ours(partial(AutoSelector, LinearSVC())),
        "random, without labels": ours(RandomSample, False),
        "`Representatives`, without labels": ours(partial(Representatives, scale=False), False),
        "`SummarySample`, without labels": ours(partial(SummarySample, scale=False), False),
    }
    for form in forms or ("TF-IDF", "embeddings"):
        texts = banking(form)
        header(form, "error", "seconds")
        row("whole table", f"{texts.error(slice(None)):.3f}", "")
        for name, method in methods.items():
            runs = [timed(partial(method, texts, seed)) for seed in range(SEEDS)]
            error = np.mean([texts.error(rows) for rows, _ in runs])
            row(name, f"{error:.3f}", f"{min(seconds for _, seconds in runs):.2f}")


HASHED = {
    "`Representatives`": Representatives,
    "`SummarySample`": SummarySample,
    "`TeacherSample`": partial(TeacherSample, LinearSVC()),
    "`ImportanceSample`": ImportanceSample,
    "`AutoSelector`": partial(AutoSelector, LinearSVC()),
}


def select_hashed(name: str) -> tuple[float, float]:
    rng, rows, words = np.random.default_rng(0), 200_000, 30
    columns = (rng.zipf(1.2, rows * words) % 2**20 * 2654435761 % 2**20).astype(np.int32)
    starts = np.arange(0, len(columns) + 1, words, dtype=np.int32)
    X = sparse.csr_array((np.ones(len(columns)), columns, starts), (rows, 2**20))
    X.sum_duplicates()
    X = normalize(X)
    scores = X @ rng.normal(size=(2**20, 4))
    y = (scores - scores.mean(axis=0)).argmax(axis=1)
    _, seconds = timed(partial(HASHED[name](keep=4000, random_state=0).fit, X, y))
    return seconds, common.peak_megabytes()


def hashed(*_: str) -> None:
    """4,000 of 200,000 generated rows, with 2 ** 20 columns and four classes."""
    header("method", "processor seconds", "the process's peak")
    for name in HASHED:
        seconds, peak = common.in_fresh_process(select_hashed, name)
        row(name, f"{seconds:.1f}", f"{peak:,.0f} MB")


if __name__ == "__main__":
    common.run_sections(errors, hashed)
