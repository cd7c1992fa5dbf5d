/* The HTML report's style sheet. */
#pragma once

extern const char report_style[];
