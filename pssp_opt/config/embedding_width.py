"""Recording in a config the width of its data's precomputed embeddings."""

from pssp_opt.config.documents import Document
from pssp_opt.config.model_config import parse_inputs, parse_task
from pssp_opt.config.task import EMBEDDING_WIDTH_KEY, LANGUAGE_MODEL_KEYS
from pssp_opt.config.variant_documents import split_document
from pssp_opt.data.chains import NO_EMBEDDINGS_MESSAGE
from pssp_opt.data.splits import NO_TRAINING_DATA_MESSAGE
from pssp_opt.models.stages import EMBEDDING, PRECOMPUTED
from pssp_opt.utils.errors import UserError


def drop_unread_input_keys(document: Document) -> None:
    """Remove the file's keys, such as an export's width, for inputs that `--set inputs` removed."""
    if "inputs" not in document.overridden_keys or "inputs" not in document.header:
        return
    inputs = parse_inputs(document.header["inputs"])
    for name, keys in ((PRECOMPUTED, [EMBEDDING_WIDTH_KEY]), (EMBEDDING, LANGUAGE_MODEL_KEYS)):
        if name not in inputs:
            for key in set(keys) - document.overridden_keys:
                document.header.pop(key, None)


def pin_embedding_width(document: Document) -> None:
    """Add the first training file's width to the header, if a variant reads embeddings."""
    tasks = (parse_task(variant.document.header) for variant in split_document(document))
    if not any(PRECOMPUTED in task.inputs and not task.embedding_width for task in tasks):
        return
    if not (sources := document.sources.train):
        raise UserError(NO_TRAINING_DATA_MESSAGE)
    if not (width := sources[0].read(with_profiles=False).chains.embedding_width):
        raise UserError(f"{sources[0]}: {NO_EMBEDDINGS_MESSAGE}")
    document.header[EMBEDDING_WIDTH_KEY] = width
