"""A corpus as two folders side by side: articles in one, and summaries of the same names in the other.

Suffixes need not match, so `articles/7.pdf` goes with `summaries/7.txt`. The folder of summaries is known by
its name. The folders stand in for fields, so `--summary-field` and `--text-field` can name them.
"""

import io
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

from trainables.corpus.readers.records import ReadOptions, plain_name
from trainables.corpus.readers.sources import RECORD_SUFFIXES, Source, split_in, split_named, uncompressed
from trainables.errors import InputError

_SUMMARIES = re.compile(
    r"summar(?:y|ies)|(?<![a-z])(?:abstract|highlight|target|tgt|reference|ref|gold|tldr)s?(?![a-z])",
    re.IGNORECASE,
)
_Files = dict[str, list[Source]]  # those below a folder, by their path from there, without the suffix


def pair_folders(sources: list[Source], options: ReadOptions) -> list[Source]:
    """The sources, with each summary in a paired folder as the `target` of its article.

    A file with no partner stays, as a document that lacks a text or a summary, and so is counted and named.
    """
    by_name = {source.name: source for source in sources}
    folders = _folders(sources)
    paired: set[PurePath] = set()
    for summaries in [folder for folder in folders if _holds_summaries(folder.name, options)]:
        articles = _partner(summaries, folders, options)
        if articles is None or paired.intersection(summaries.parents):
            continue
        if articles in paired:
            raise InputError(f"{articles} has several folders of summaries. Name one with --summary-field.")
        paired |= {articles, summaries}
        root = PurePath(os.path.commonpath([PurePath(name).parent for name in by_name]))
        pairs = list(_pairs(folders[articles], folders[summaries], root))
        if options.summary_field or options.text_field:  # the folders that the user did not choose
            for other in folders.keys() - paired:
                if other.parent == summaries.parent and _match(folders[summaries], folders[other]):
                    by_name = {name: s for name, s in by_name.items() if other not in PurePath(name).parents}
        for files in folders[summaries].values():
            del by_name[files[0].name]
        by_name |= {source.name: source for source in pairs}
    return list(by_name.values())


def _holds_summaries(name: str, options: ReadOptions) -> bool:
    if options.summary_field:
        return plain_name(name) == plain_name(options.summary_field)
    return _SUMMARIES.search(name) is not None and plain_name(name) != plain_name(options.text_field or "")


def _holds_articles(name: str, options: ReadOptions) -> bool:
    if options.text_field:
        return plain_name(name) == plain_name(options.text_field)
    return not _SUMMARIES.search(name)


def _folders(sources: list[Source]) -> dict[PurePath, _Files]:
    """Every folder above a file that could be one document, the outer folders first."""
    folders: dict[PurePath, _Files] = defaultdict(lambda: defaultdict(list))
    for source in sources:
        if not source.target and source.suffix not in RECORD_SUFFIXES:
            parts = uncompressed(source.name).with_suffix("").parts
            for depth in range(1, len(parts)):
                folders[PurePath(*parts[:depth])]["/".join(parts[depth:])].append(source)
    return folders


def _partner(summaries: PurePath, folders: dict[PurePath, _Files], options: ReadOptions) -> PurePath | None:
    """The folder of articles beside a folder of summaries: `train_articles` for `train_summaries`."""
    found = [
        folder
        for folder in folders
        if folder.parent == summaries.parent
        and folder != summaries
        and split_in(folder.name) == split_in(summaries.name)
        and _holds_articles(folder.name, options)
        and _match(folders[summaries], folders[folder])
    ]
    if len(found) > 1:
        raise InputError(
            f"The articles of {summaries} could be in any of {', '.join(repr(f.name) for f in found)}. "
            "Name one with --text-field."
        )
    return found[0] if found else None


def _match(summaries: _Files, articles: _Files) -> bool:
    """Whether half the names in the smaller folder are in the other. Any two may share an `index.html`."""
    return 2 * len(summaries.keys() & articles.keys()) >= min(len(summaries), len(articles))


def _pairs(articles: _Files, summaries: _Files, root: PurePath) -> Iterator[Source]:
    names = list(articles | summaries)
    # A word in a file's name gives its split only if every name has one: "driving-test" is a topic.
    names_give_splits = all(split_in(PurePath(name).name) for name in names)
    for name in names:
        for files in (articles.get(name, []), summaries.get(name, [])):
            if len(files) > 1:
                raise InputError(f"{files[0].name} and {files[1].name} have the same name. Remove one.")
        summary = summaries[name][0] if name in summaries else None
        article = articles[name][0] if name in articles else replace(summaries[name][0], open_raw=io.BytesIO)
        if not names_give_splits and split_in(PurePath(name).name):
            below = PurePath(article.name).parent.relative_to(root).parts
            article = replace(article, split=split_in(*below) or split_named(root.name))
        is_whole_split = summary and name in articles and split_named(name)  # as source/train.txt
        yield replace(article, target=summary, id=None if is_whole_split else name)
