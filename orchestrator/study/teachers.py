"""The large models that write references: one from Hugging Face, or one at an OpenAI-compatible endpoint.

Each turns a document into a `Prompt`, and has prompts answered. `references.py` decides which are asked.
"""

import bisect
import functools
import logging
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from urllib.parse import urlsplit

from orchestrator.study.hardware import most_workers
from orchestrator.wording import redact
from search_spaces.schema import Resources, Teacher
from trainables.batching import batches_by_words
from trainables.errors import InputError, MachineError, RunError, counted
from trainables.formats import digest

if TYPE_CHECKING:
    from orchestrator.study.scheduler import Executor

Outcome = Literal["written", "refused", "empty", "cut off", "too long"]

_REQUEST = (
    "<document>\n{text}\n</document>\n\nSummarise the document above. The summary should give: "
    "{instruction}\nState only what the document says, in its language and in plain sentences, with no "
    "heading, list or preamble."
)
_USUAL_INSTRUCTION = "the main points, in two to four sentences"
_REASONING = re.compile(r"\A.*</think>|\A\s*<think>.*", re.DOTALL)
_APOLOGY = re.compile(
    r"(I(['’]m| am) )?sorry,|I (can(no|['’])t|won['’]t)\b|I(['’]m| am) (unable|not able)", re.I
)
_TOO_LONG = re.compile(
    r"context[ _-](length|size|window)|too (long|many tokens)|maximum.*(length|tokens)", re.I
)
_FILTERED = re.compile(r"content[ _](filter|policy|management)|usage polic", re.I)
_MOST_CPUS = 8  # of a worker; generation gains little from more

log = logging.getLogger("leadsum")


class Prompt(NamedTuple):
    key: str  # of all that the answer depends on
    text: str
    tokens: int
    read: int  # how many of the document's sentences it holds


class Reply(NamedTuple):
    outcome: Outcome
    text: str = ""

    @classmethod
    def of(cls, text: str, is_cut_off: bool, prompt: Prompt) -> "Reply":
        """What a reply comes to, less any reasoning. An apology is a refusal, unless the document has it."""
        text = _REASONING.sub("", text).strip()
        if _APOLOGY.match(text) and text[:20].casefold() not in prompt.text.casefold():
            return cls("refused", text)
        if is_cut_off:
            return cls("cut off", text)
        return cls("written" if any(map(str.isalnum, text)) else "empty", text)


Keep = Callable[[Prompt, Reply], None]  # stores an answer, and raises an error if no more should be asked


class TeacherModel(ABC):
    """A large model, as far as writing references goes.

    Attributes:
        room: The most tokens that a prompt may have, if that is known.
    """

    room: int | None

    def __init__(self, settings: Teacher) -> None:
        self.settings = settings

    def prompt(self, sentences: Sequence[str]) -> Prompt:
        """With as many of a document's first sentences as there is room for, which may be none."""

        def tokens(count: int) -> int:
            return self._count(self._worded(" ".join(sentences[:count])))

        read, settings = len(sentences), self.settings
        if self.room is not None and tokens(read) > self.room:
            read = bisect.bisect_right(range(1, read), self.room, key=tokens)
        text = self._worded(" ".join(sentences[:read]))
        return Prompt(
            digest(settings.name, settings.max_tokens, settings.options, text), text, tokens(read), read
        )

    @abstractmethod
    def ask(self, prompts: Sequence[Prompt], keep: Keep, executor: "Executor") -> None:
        """Pass each answer to `keep` as soon as it is there."""

    def _worded(self, text: str) -> str:
        return _REQUEST.format(text=text, instruction=self.settings.instruction or _USUAL_INSTRUCTION)

    @abstractmethod
    def _count(self, text: str) -> int: ...


def open_teacher(settings: Teacher, resources: Resources) -> TeacherModel:
    """The model that the `settings` name. Nothing is sent anywhere, and no weights are loaded.

    Args:
        settings: The study's.
        resources: Of its trials. If they take GPUs, a cluster that has none yet is asked for one.
    """
    if settings.url is None:
        return HubTeacher(settings, resources.gpus_per_worker > 0)
    _check_url(settings.url)
    return EndpointTeacher(settings)


class EndpointTeacher(TeacherModel):
    """The driver makes the requests, so neither the key nor the address ever reaches Ray."""

    def __init__(self, settings: Teacher) -> None:
        super().__init__(settings)
        self.room = settings.window and settings.window - settings.max_tokens
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError("OPENAI_API_KEY holds a space or another character that no key has.")

    def _count(self, text: str) -> int:
        """An estimate, since the endpoint's tokenizer is unknown."""
        return len(text.encode(errors="replace")) // 4 + 1

    def ask(self, prompts: Sequence[Prompt], keep: Keep, executor: "Executor") -> None:
        import openai

        settings, retries, failures = self.settings, list[int](), list[BaseException]()
        client = openai.OpenAI(
            base_url=settings.url, api_key=self._key or "none", max_retries=settings.retries
        )

        def request(prompt: Prompt, client: Any = client) -> None:
            if not failures:
                try:
                    keep(prompt, self._answer(client, prompt, retries))
                except BaseException as error:
                    failures.append(error)
                    raise

        pool = ThreadPoolExecutor(settings.batch_size)
        try:
            # The first goes alone and is soon given up, so that a wrong address, key or name fails fast.
            request(prompts[0], client.with_options(max_retries=min(settings.retries, 3)))
            for done in as_completed([pool.submit(request, prompt) for prompt in prompts[1:]]):
                done.result()
        finally:
            pool.shutdown(cancel_futures=True)  # those under way are paid for, so they are awaited and kept
            client.close()
            if sum(retries):
                repeated = counted(sum(retries), "request")
                log.info("%s met a rate limit or a passing fault, and had to be repeated.", repeated)

    def _answer(self, client: Any, prompt: Prompt, retries: list[int]) -> Reply:
        import openai

        try:
            response = client.chat.completions.with_raw_response.create(
                model=self.settings.name,
                messages=[{"role": "user", "content": prompt.text}],
                max_completion_tokens=self.settings.max_tokens,
                extra_body=self.settings.options,
            )
        except openai.APIConnectionError as error:
            raise RunError(self._failure(f"cannot be reached ({error.__cause__ or error})")) from None
        except openai.APIStatusError as error:
            return self._of_error(error.status_code, error.message)
        retries.append(response.retries_taken)
        try:
            completion = response.parse()
            choice, read = completion.choices[0], completion.usage and completion.usage.prompt_tokens
            refusal, text = choice.message.refusal, self._without_key(choice.message.content or "")
        except (AttributeError, LookupError, TypeError, ValueError):
            raise InputError(self._failure("gave no chat completion. Does its address end in /v1?")) from None
        if read and read < 0.9 * len(prompt.text.split()):  # a server such as Ollama cuts it without a word
            return Reply("too long", text)
        if refusal or choice.finish_reason == "content_filter":
            return Reply("refused", self._without_key(refusal or text))
        return Reply.of(text, choice.finish_reason == "length", prompt)

    def _of_error(self, status: int, message: str) -> Reply:
        """The answer, if the document is at fault. Any other error would meet every document."""
        if status in (401, 403):  # whose message may quote a part of the key
            key = "the key in OPENAI_API_KEY" if self._key else "a request with no key. Set OPENAI_API_KEY"
            raise InputError(self._failure(f"refuses {key} (HTTP {status})")) from None
        if status in (408, 429) or status >= 500:
            fault = f"still fails after several tries ({message[:300]}). The same command goes on"
            raise RunError(self._failure(fault)) from None
        if _FILTERED.search(message):
            return Reply("refused")
        if status == 413 or _TOO_LONG.search(message):
            return Reply("too long")
        fault = f"rejects the request for {self.settings.name!r} ({message[:300]})"
        raise InputError(self._failure(f"{fault}. Check --teacher and --teacher-url")) from None

    def _failure(self, what: str) -> str:
        text = f"The endpoint {self.settings.url} {what}{'' if what.endswith('?') else '.'}"
        return " ".join(redact(self._without_key(text)).split())

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "***") if len(self._key) >= 8 else text


def _check_url(url: str) -> None:
    """Refuse an address that is none, or that could hold a secret. It is not repeated in the message."""
    try:
        parts = urlsplit(url)
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_address = False
    if "@" in url or "?" in url or "#" in url:
        raise InputError("--teacher-url takes no password and no query. Put the key in OPENAI_API_KEY.")
    if not is_address or not re.fullmatch(r"\S+", url) or not url.isprintable():
        raise InputError("--teacher-url must be an address such as http://localhost:8000/v1.")


class HubTeacher(TeacherModel):
    """A chat model, or a sequence-to-sequence summariser such as BART. The workers hold its weights."""

    def __init__(self, settings: Teacher, wants_gpus: bool) -> None:
        from trainables.encoders.hub import current_commit, model_folder
        from trainables.encoders.pretrained import load_tokenizer

        super().__init__(settings)
        name, self._wants_gpus = settings.name, wants_gpus
        try:
            self._revision = None if Path(name).is_dir() else current_commit(name)
        except InputError as error:
            raise InputError(f"--teacher: {error} For a model at an endpoint, add --teacher-url.") from error
        config, self._tokenizer = load_tokenizer(str(model_folder(name, self._revision, with_weights=False)))
        self._is_chat = not config.is_encoder_decoder
        if self._is_chat and not self._tokenizer.chat_template:
            raise InputError(f"{name} cannot be a teacher: it is no chat or sequence-to-sequence model.")
        if settings.instruction and not self._is_chat:
            raise InputError(
                f"{name} is no chat model, so it cannot follow --instruction. Leave that out, or name a "
                "chat model as the teacher."
            )
        tasks = getattr(config, "task_specific_params", None) or {}
        self._prefix = tasks.get("summarization", {}).get("prefix", "")  # T5's
        positions = getattr(config.get_text_config(), "max_position_embeddings", None)
        window = min(filter(None, (settings.window, positions, self._tokenizer.model_max_length)))
        self._most_tokens = min(settings.max_tokens, (positions or settings.max_tokens + 1) - 1)
        self.room = window - self._most_tokens * self._is_chat

    def _worded(self, text: str) -> str:
        if not self._is_chat:
            return self._prefix + text
        chat = [{"role": "user", "content": super()._worded(text)}]
        # Some templates state the day's date, with which every stored answer would expire at midnight.
        return self._tokenizer.apply_chat_template(
            chat, tokenize=False, add_generation_prompt=True, enable_thinking=False, strftime_now=lambda _: ""
        )

    def _count(self, text: str) -> int:
        return len(self._tokenizer(text, add_special_tokens=not self._is_chat, verbose=False).input_ids)

    def ask(self, prompts: Sequence[Prompt], keep: Keep, executor: "Executor") -> None:
        nodes = executor.nodes()
        if self._wants_gpus or any(node.gpus for node in nodes):
            wanted = Resources(gpus_per_worker=1)
        else:
            wanted = Resources(cpus_per_worker=min(max(1, *(node.cpus for node in nodes)), _MOST_CPUS))
        # Like lengths need the least padding. The longest go first, so that a lack of memory shows at once.
        ordered = sorted(prompts, key=lambda prompt: -prompt.tokens)
        batches = list(batches_by_words(ordered, lambda prompt: 4 * prompt.tokens, self.settings.batch_size))
        generate = _Generate(self.settings, self._revision, self._most_tokens, wanted.gpus_per_worker > 0)
        workers = min(max(most_workers(nodes, wanted), 1), len(batches))
        for answers in executor.on_workers(generate, batches, wanted, workers):
            for prompt, answer in answers:
                keep(prompt, answer)


@dataclass(frozen=True)
class _Generate:
    """Answers a batch of prompts on a worker, which loads the model for the first."""

    settings: Teacher
    revision: str | None
    most_tokens: int
    on_gpu: bool

    @functools.cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import torch
        from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

        from trainables.devices import has_bf16, resolve_device
        from trainables.encoders.pretrained import load_pretrained, load_tokenizer

        device = resolve_device(None if self.on_gpu else "cpu")
        config, tokenizer = load_tokenizer(self.settings.name, self.revision)
        kind = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        dtype = torch.bfloat16 if has_bf16(device) else torch.float32
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        tokenizer.padding_side = "right" if config.is_encoder_decoder else "left"
        model = load_pretrained(self.settings.name, self.revision, kind, dtype).to(device)
        if device == "cpu" and config.is_encoder_decoder:  # in bfloat16, sdpa decodes a third as fast
            model.set_attn_implementation("eager")
        return model, tokenizer

    def __call__(self, prompts: list[Prompt]) -> list[tuple[Prompt, Reply]]:
        import torch

        try:
            model, tokenizer = self._loaded
            is_chat, texts = not model.config.is_encoder_decoder, [prompt.text for prompt in prompts]
            inputs = tokenizer(
                texts,
                add_special_tokens=not is_chat,
                padding=True,
                return_token_type_ids=False,
                return_tensors="pt",
            ).to(model.device)
            options = {"do_sample": False, "pad_token_id": tokenizer.pad_token_id, **self.settings.options}
            rows = self._generated(model, inputs, options)[:, inputs.input_ids.shape[1] if is_chat else 1 :]
        except torch.OutOfMemoryError:
            raise MachineError(
                f"{self.settings.name} ran out of memory. Lower teacher.batch_size or teacher.window, or "
                "serve the model and give --teacher-url."
            ) from None
        ends = torch.tensor(
            model.generation_config.eos_token_id or tokenizer.eos_token_id, device=rows.device
        )
        has_ended = torch.isin(rows[:, : self.most_tokens - 1], ends).any(dim=1)  # BART's last is forced
        replies = zip(prompts, tokenizer.batch_decode(rows, skip_special_tokens=True), has_ended, strict=True)
        return [(prompt, Reply.of(text, not ended, prompt)) for prompt, text, ended in replies]

    def _generated(self, model: Any, inputs: Any, options: dict[str, Any]) -> Any:
        try:
            return model.generate(**inputs, **options | {"max_new_tokens": self.most_tokens})
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.settings.name} cannot generate with teacher.options: {error}") from None
