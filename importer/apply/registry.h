/* Between the two halves of the books. */
#pragma once

#include "importer/apply/books.h"

void registry_start(Books *books);
bool registry_read(Books *books, Error *err);
