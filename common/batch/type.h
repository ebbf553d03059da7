/*
 * Column types, parsed. A type crosses the store as text, but only a name from the table in type.c
 * and whole-number modifiers survive parsing, so no SQL can travel in one.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    TYPE_BOOLEAN,
    TYPE_SMALLINT,
    TYPE_INTEGER,
    TYPE_BIGINT,
    TYPE_REAL,
    TYPE_DOUBLE,
    TYPE_NUMERIC,
    TYPE_MONEY,
    TYPE_CHAR,
    TYPE_VARCHAR,
    TYPE_TEXT,
    TYPE_BINARY,
    TYPE_DATE,
    TYPE_TIME,
    TYPE_TIMESTAMP,
    TYPE_TIMESTAMPTZ,
    TYPE_UUID,
    TYPE_JSON,     /* json, jsonb and super */
    TYPE_REDSHIFT, /* Redshift's alone: geometry, geography, hllsketch */
    TYPE_OTHER,    /* PostgreSQL's other built-in types, and every array */
} TypeKind;

#define TYPE_NO_SIZE (-1)

typedef struct TypeName TypeName;

typedef struct {
    TypeKind kind;
    const TypeName *name;
    int size; /* length or precision, or TYPE_NO_SIZE */
    int scale;
    bool array;
    bool in_bytes; /* the length counts bytes, as Redshift's does, not characters */
} Type;

/* Reads format_type()'s spelling on either engine, and the usual short names, in any case. */
bool type_parse(const char *text, Type *type);
/* For a name that the code itself spells. */
Type type_named(const char *text);
/* What an array holds; any other type is its own. */
Type type_element(const Type *type);
/* Whether it is no array, and has this name, as type_text spells it, with any modifiers. */
bool type_is(const Type *type, const char *name);
bool type_equal(const Type *a, const Type *b);
/* Whether every value of `from` is also a value of `to`, with the same text. */
bool type_widens(const Type *from, const Type *to);
/* Whether PostgreSQL can compare two values with `=`, and means sameness by it. */
bool type_has_equality(const Type *type);

/* Each result is the caller's to free. `type_text` is what type_parse reads back. */
char *type_text(const Type *type);
char *type_for_postgres(const Type *type);
/* The Redshift type that holds this one; its type_text is valid in Redshift's DDL. */
Type type_on_redshift(const Type *type);
