import pytest

TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """A copy in a folder, so that the hub is asked only once."""
    from trainables.encoders.pretrained import load_pretrained, load_tokenizer
    from trainables.errors import InputError, MachineError

    folder = tmp_path_factory.mktemp("tiny-bert")
    try:
        load_pretrained(TINY_BERT).save_pretrained(folder)
        load_tokenizer(TINY_BERT)[1].save_pretrained(folder)
    except (InputError, MachineError) as error:
        pytest.skip(str(error))
    return str(folder)
