import itertools
import subprocess
import sys

from nltk.stem.porter import PorterStemmer

from trainables.rouge.tokenizers import porter_stem


def test_the_shortcut_changes_no_stem():
    letters = "acdefgilmnorstuy"
    endings = ["".join(ending) for ending in itertools.product(letters, repeat=3)]
    words = [
        root + ending for root in ("general", "relat", "operat", "opera", "contro") for ending in endings
    ]
    assert list(map(porter_stem, words)) == list(map(PorterStemmer().stem, words))


def test_nltk_is_imported_only_for_a_word_to_stem():
    program = (
        "import sys; from trainables.rouge.tokenizers import get_tokenizer\n"
        "get_tokenizer('english').split('running dogs'); assert 'nltk' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
