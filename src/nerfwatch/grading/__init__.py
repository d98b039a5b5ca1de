"""Decide whether a reply is right. Safe on any thread, and no reply can hang or crash it."""

from nerfwatch.grading.assertions import KINDS, PROMPTFOO
from nerfwatch.grading.calls import expected_calls
from nerfwatch.grading.checks import Check, Marks, as_marks, combined
from nerfwatch.grading.graders import (
    CHECKS,
    REPORTED,
    check_key,
    grade,
    grader_named,
    instruction,
    needs_key,
    spelled,
    version_of,
)
from nerfwatch.grading.own import (
    GIVEN_GRADERS,
    OwnGraders,
    file_of,
    is_own,
    source_hash,
    sources_of,
)
from nerfwatch.grading.pairwise import (
    PAIRWISE,
    PAIRWISE_VERSION,
    decoy,
    pairwise_prompt,
    read_preference,
)
from nerfwatch.grading.result import Grade
from nerfwatch.grading.rubric import Judge
from nerfwatch.grading.thinking import as_written, final_text
