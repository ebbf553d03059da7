/*
 * Turns a value as people write it into the staged form of its column's type, and never rounds or
 * cuts it unasked. Some spellings have two readings: 1,234 and 03/04/2024. Which holds is the
 * column's Habit, which its other values reveal.
 */
#pragma once

#include "common/batch/csv.h"
#include "importer/load/reader.h"

typedef enum {
    HABIT_UNKNOWN,
    HABIT_DECIMAL_POINT,
    HABIT_DECIMAL_COMMA,
    HABIT_DAY_FIRST,
    HABIT_MONTH_FIRST,
    HABIT_COUNT,
} Habit;

typedef struct {
    char order[4];   /* such as "dmy"; empty if no format was given */
    bool short_year; /* two digits stand for 1969 to 2068 */
} DateFormat;

typedef struct {
    const LoadTable *table;
    const TableColumn *column;
    const DateFormat *format;
    bool rounds; /* the user lets a number or a time lose its last digits */
    Habit habit;
    Habit usual;          /* after VALUE_AMBIGUOUS, what that spelling usually means, if anything */
    const char *currency; /* the symbol that its amounts have had */
    GString *text;        /* holds the cell, unless that is the field's own text */
    const char *fault;    /* after VALUE_BAD or VALUE_AMBIGUOUS, completes "the value ..." */
    const char *hint;     /* may be NULL */
} Converter;

typedef enum { VALUE_GOOD, VALUE_BAD, VALUE_AMBIGUOUS } Verdict;

Verdict value_convert(Converter *converter, const Field *field, Cell *cell);

/* Reads "dmy", "DD/MM/YYYY" or "%d/%m/%Y", of which only the order and the year's width count. */
bool date_format_parse(const char *text, DateFormat *format);

/* Whether the text can be staged as it is, as most numbers can. */
bool number_is_plain(const Converter *converter, const char *text, size_t size);

/* For the types' own files. Each writes the converter's text from one without outer blanks. */
Verdict number_convert(Converter *converter, const char *text, bool from_json);
Verdict moment_convert(Converter *converter, const char *text);
Verdict value_refuse(Converter *converter, const char *fault, const char *hint);
/* Takes up the habit that a value shows; false if the column has shown the other. */
bool value_shows(Converter *converter, Habit habit);

#define NULL_HINT "If this stands for no value, say so with --null."
