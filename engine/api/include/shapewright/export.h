/* Marks what the shared libraries export. */
#pragma once

#define SW_API __attribute__((visibility("default")))
