import numpy as np

from tests.support.build import Spec, const, out, rand
from tests.support.cases import LITERT, case, refusal

SPARSE, DENSE = 1, 2


def grams(make, text, size, skip=0, every=False, **keywords):
    options = {"ngram_size": size, "max_skip_size": skip, "include_all_ngrams": every}
    sentence = Spec("string", (1,), values=np.array([text], object))
    return make("SKIP_GRAM", [sentence], out("string"), **options, **keywords)


def project(make, x, kind=DENSE, seeds=(3, 32), weights=None, **keywords):
    inputs = [const(rand("float32", seeds)), x] + ([weights] if weights else [])
    return make("LSH_PROJECTION", inputs, out("int32"), type=kind, **keywords)


SENTENCE = b"the quick\tbrown  fox\x0bjumps\0 caf\xc3\xa9\xa0over\n"
ODD_TEXTS = (b"", b" ", b"a", b" a", b" a b", b"  a b", b" a ", b"a  ")
# With the seed's four bytes, these lie on both sides of each length where the hash changes form.
WIDTHS = (0, 1, 3, 4, 12, 13, 28, 29, 60, 61, 123, 124, 125, 300)

CASES = [
    *(
        grams(case, SENTENCE, size, skip, every, wheels=LITERT)
        for size, skip, every in [(1, 0, 0), (2, 0, 0), (3, 2, 0), (3, 1, 1), (7, 0, 1), (0, 0, 1)]
    ),
    *(grams(case, text, 1, wheels=LITERT) for text in ODD_TEXTS),
    *(project(case, rand("uint8", (3, width)), wheels=LITERT) for width in WIDTHS),
    project(case, rand("int32", (5,)), SPARSE, (4, 6), wheels=LITERT),
    project(case, rand("int32", (5,)), SPARSE, (4, 31), wheels=LITERT),
    project(case, rand("int32", (5,)), SPARSE, (4, 32), wheels=LITERT),
    project(case, rand("float32", (20, 2)), weights=rand("float32", (20,)), wheels=LITERT),
    project(case, rand("string", (7,)), wheels=LITERT, invokes=4),
]

REFUSALS = [
    grams(refusal, b"word " * 40, 20, 20, match="more than 4,000,000 words"),
    project(refusal, rand("int32", (5,)), seeds=(1, 33), match="at most 32 bits"),
    project(refusal, rand("int32", ()), match="at least one row"),
    project(refusal, rand("int32", (5,)), kind=0, match="not sparse or dense"),
    project(refusal, rand("int32", (5,)), weights=rand("float32", (4,)), match="be 5 weights"),
]
