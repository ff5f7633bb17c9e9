"""A parser of displayed outputs, and the models that the display tests share."""

import base64
import json
import re
import signal
import zlib
from html.parser import HTMLParser

import torch

from tests.helpers import make_random_model
from workshop_utils.model import GPT, GPTConfig
from workshop_utils.tokenizer import CharTokenizer

MARKUP = '</script><i id="mine">$x$ &amp; \\(y\\)</i>'
TOKENIZER = CharTokenizer(["\n", *map(chr, range(32, 127)), "詩"])
VOCAB_SIZE = len(TOKENIZER.vocabulary)


class Output(HTMLParser):
    """A MIME bundle, with each tag's attributes and text."""

    def __init__(self, bundle):
        super().__init__()
        self.html, self.plain_text = bundle.get("text/html", ""), bundle["text/plain"]
        self.attributes, self.open_tags, self.text = {}, [], {}
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.attributes[tag] = dict(attributes)
        if tag != "img":
            self.open_tags.append(tag)

    def handle_endtag(self, tag):
        assert self.open_tags.pop() == tag

    def handle_data(self, data):
        for tag in self.open_tags:
            self.text[tag] = self.text.get(tag, "") + data

    @property
    def payload(self):
        encoded = re.search(r'"([\w+/=]+)", buildWidget\);', self.html)[1]
        return json.loads(zlib.decompress(base64.b64decode(encoded)))


def make_model(architecture="classic", **shape):
    return make_random_model(architecture, vocab_size=VOCAB_SIZE, **shape)


def make_constant_model(logits):
    model = GPT(GPTConfig(len(logits), context=99, layers=1, heads=1, width=2))
    model.head = torch.nn.Linear(2, len(logits))
    model.head.weight.data.zero_()
    model.head.bias.data = logits
    return model


def make_interrupting_class(step):
    """Return a GPT class that raises SIGINT in that training step."""

    class InterruptingGPT(GPT):
        step_count = 0

        def forward(self, ids):
            self.step_count += self.training
            if self.training and self.step_count == step:
                signal.raise_signal(signal.SIGINT)
            return super().forward(ids)

    return InterruptingGPT
