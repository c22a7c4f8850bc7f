"""Loading Hugging Face encoders: quietly, from safetensors only, and without running their code."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel
from transformers.utils import logging

logging.set_verbosity_error()
logging.disable_progress_bar()


def load_pretrained(name: str) -> Any:
    return AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32)


def load_architecture(folder: Path) -> Any:
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    return AutoModel.from_config(config, trust_remote_code=False, dtype=torch.float32)
