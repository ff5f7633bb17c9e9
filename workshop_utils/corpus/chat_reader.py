"""Read the messages of a WhatsApp export, from Android or iOS, in any locale."""

import re
from itertools import chain, pairwise

DATE = r"\d{1,4}\u200f?[./-] ?\d{1,2}\u200f?[./-] ?\d{1,4}\.?"
# A word may precede or follow the time: "klo 9.05", "下午9:05", "9:05 p. m.".
TIME = r"[^\d\n\]]{0,9}\d{1,2}[:.]\d\d(?:[:.]\d\d)?[^\d\n\]-]{0,12}"
HEADER = re.compile(
    r"^(?P<mark>[\u200e\u200f]?)"
    rf"(?:\[(?:{DATE}{TIME}|{TIME}{DATE})\] |{DATE}{TIME} [-–] )"
    r'(?P<sender>[^:\n"“„«]{1,80}:(?: |$))?',
    re.MULTILINE,
)
# Messages that the app wrote.
PLACEHOLDER = re.compile(
    r"(?:<[^<>\n]+>|null|\S.{0,200}\.\w{3,4} \([^()\n]+\)|\w+: https://maps\..*"
    r"|This message was deleted|You deleted this message|Missed (?:voice|video) call"
    r"|Diese Nachricht wurde gelöscht|Du hast diese Nachricht gelöscht"
    r"|Se eliminó este mensaje|Eliminaste este mensaje|Mensagem apagada"
    r"|Ce message a été supprimé|Vous avez supprimé ce message"
    r"|Questo messaggio è stato eliminato|Данное сообщение удалено)\.?$",
    re.MULTILINE,
)
# iOS starts its remarks with U+200E; Android appends "<This message was edited>".
APP_SUFFIX = re.compile(r"\u200e.*| <[^<>\n ]+ [^<>\n]+>\s*\Z")
# Mentions, phone numbers, email addresses and links.
CONTACT = re.compile(
    r" ?(?:@\u2068[^\u2069\n]{0,80}\u2069|[@+(]{0,2}+(?<!\w)\d(?:[ ().-]{0,2}\d){6,}"
    r"|(?<![\w.+-])[\w.+-]++@[\w.-]+\w|https?://\S+)"
)


def is_chat(text: str) -> bool:
    """Return whether text starts with timestamps, most of them followed by a sender."""
    sample = text[:20_000].lstrip()
    if not HEADER.match(sample):
        return False
    senders = [sender for _, sender in HEADER.findall(sample)]
    return 2 * sum(map(bool, senders)) >= len(senders)


def read_chat(text: str) -> list[str]:
    """Return each message without its timestamp, sender and contact details."""
    messages = []
    for header, following in pairwise(chain(HEADER.finditer(text), [None])):
        # A system notice has no sender, and iOS marks an attachment's timestamp.
        if header and header["sender"] and header["mark"] != "\u200e":
            body = text[header.end() : following.start() if following else None]
            body = APP_SUFFIX.sub("", body) if "\u200e" in body or ">" in body else body
            if placeholder := PLACEHOLDER.match(body):
                body = body[placeholder.end() :]  # a caption may follow
            if re.search(r"[\d@/]", body):
                body = CONTACT.sub("", body)
            messages.append(body.strip())
    return messages
