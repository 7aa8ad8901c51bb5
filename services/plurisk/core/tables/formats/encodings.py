"""A file's text as UTF-8."""

import math
import re
from collections.abc import Callable

import charset_normalizer

from plurisk.core.errors import InputError
from plurisk.core.tables.raw import Context
from plurisk.core.tables.refusals import as_sent
from plurisk.core.values import Remedy

AS_UTF8 = Remedy.upload("Read it as UTF-8, and mark the stray bytes", encoding="utf-8", bad_bytes="replace")

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_OTHER_CODE_PAGES = [
    *(f"cp125{n}" for n in (0, 1, 3, 4, 5, 6, 7)),
    "cp932",
    "gb18030",
    "cp949",
    "big5",
    "cp874",
]
# A letter of UTF-8, and what another alphabet looks like, when each is read as Windows-1252.
_UTF8_LETTER = re.compile("[ÂÃÄÅÎÏÐÑ][\xa0-¿–-™ˆ˜ŒœŠšŸŽžƒ]|â€[^\0-\x7f]")
_GARBLED = re.compile(r"(?!(.)\1)[¡-ÿ]{4}|[a-z][¹³¿¾¯£¥ƒ][a-z]|ƒ[^\s,;]ƒ")
_SAMPLE = 2**20


def recoded(data: bytes, place: Callable[[int], str], context: Context) -> bytes:
    """`place` says where the byte at an offset is, such as "row 5"."""
    options = context.options
    if options.encoding is None and data.isascii():
        context.facts["encoding"] = "utf-8"
        return data
    if (encoding := options.encoding) is None:
        # Its scoring takes rows of numbers for noise, and then garbles valid UTF-8. Given one character to
        # score, it takes the first encoding that reads every byte.
        found = charset_normalizer.from_bytes(data, 1, 1, math.inf, cp_isolation=_ENCODINGS).best()
        encoding = found.encoding if found else "utf_8"
    name = context.facts["encoding"] = encoding.replace("_", "-")
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        start = getattr(error, "start", 0)
        fault = f"The file is not {name} text in {place(start)}."
        if options.bad_bytes is None:
            others = _other_code_pages(data, start)
            raise InputError(
                f"{fault} Give the right encoding, or bad_bytes=replace if only a few bytes are wrong.",
                "/encoding",
                [
                    *([Remedy.upload("Leave encoding out", encoding=None)] if options.encoding else others),
                    Remedy.upload("Only a few bytes are wrong: mark them", bad_bytes="replace"),
                ],
            ) from None
        context.warn("bad_bytes", f"{fault} That byte, and any like it, is read as '\ufffd'.")
        text = data.decode(encoding, "replace")
    if options.encoding is None and encoding == "cp1252":
        text = _as_western(text, data, place, context)
    return text.removeprefix("\ufeff").encode()


def _as_western(text: str, data: bytes, place: Callable[[int], str], context: Context) -> str:
    """Garbled levels would fit as well as any, but match none that a new patient is sent with."""
    if mixed := _UTF8_LETTER.search(text):
        # Each byte that is no UTF-8 is kept aside, and then read alone.
        strays = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
        mended = data.decode("utf-8", "surrogateescape")
        stray = re.search("[\udc80-\udcff]", mended)
        if stray and not re.search("[\udc80-\udcff]{4}", mended):
            offset = len(mended[: stray.start()].encode())
            mended, context.facts["encoding"] = mended.translate(strays), "utf-8"
            message = (
                f"The text is UTF-8 in {place(mixed.start())}, but not everywhere. Other bytes are read as "
                f"Windows-1252, so {place(offset)} reads '{_word_at(mended, stray.start())}'."
            )
            context.warn("mixed_encodings", message)
            return mended
    if letter := re.search("[^\0-\x7f]", text):
        garbled = _GARBLED.search(text, max(letter.start() - 1, 0), letter.start() + _SAMPLE)
        start = (garbled or letter).start() + bool(garbled)
        word = _word_at(text, start)
        message = f"The text is not UTF-8, and in Windows-1252 (cp1252) {place(start)} reads '{word}'."
        if garbled:
            western = Remedy.upload(as_sent("read it as Windows-1252"), encoding="cp1252")
            remedies = [*_other_code_pages(data, start), western]
            raise InputError(f"{message} Give the file's encoding.", "/encoding", remedies)
        advice = "That encoding is assumed. If the word is garbled, give another, such as cp1250."
        context.warn("assumed_encoding", f"{message} {advice}")
    return text


def _other_code_pages(data: bytes, start: int) -> list[Remedy]:
    """Each shows a word as it would read it, which a person can judge better than any library."""
    words = re.findall(
        rb'[^\s\0,;|"]*[\x80-\xff][^\s\0,;|"]*', data[max(start - 40, 0) : start + _SAMPLE // 16]
    )
    found = charset_normalizer.from_bytes(b" ".join(words[:-1] or words), cp_isolation=_OTHER_CODE_PAGES)
    return [
        Remedy.upload(f"Read it as {one.encoding}: '{str(one).split()[0][:30]}'", encoding=one.encoding)
        for one in list(found)[:3]
        if words
    ]


def _word_at(text: str, position: int) -> str:
    before, after = (
        re.split(r'[\s\0,;|"]', part)
        for part in (text[max(position - 20, 0) : position], text[position : position + 20])
    )
    return before[-1] + after[0]
