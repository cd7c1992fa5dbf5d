/* What one turn of a cursor came to. Only STEP_FAILED sets the error. */
#pragma once

enum step { STEP_MORE, STEP_END, STEP_FAILED };
