/* The option table: one row gives a key its field, default, checks and documentation. */
#pragma once

#include "common/config/config.h"

typedef enum {
    OPTION_STRING,   /* char * */
    OPTION_STRINGS,  /* char **, from one string or a list */
    OPTION_PAIRS,    /* char **: name, value, name, value */
    OPTION_FLAG,     /* bool */
    OPTION_INTEGER,  /* int64_t */
    OPTION_DURATION, /* int64_t */
    OPTION_SIZE,     /* int64_t */
    OPTION_CHOICE,   /* an enum */
    OPTION_CHOICES,  /* unsigned, a bit for each */
} OptionType;

typedef struct {
    const char *name;
    unsigned value;
} Choice;

typedef struct {
    const char *key;
    OptionType type;
    size_t offset;
    const char *fallback; /* the default, as a user would write it */
    bool required;
    bool accumulates;      /* a later `tables` entry adds to the list */
    int64_t min, max;      /* a `max` of 0 sets no limit; a list has at least `min` items */
    const Choice *choices; /* ends with a NULL name */
    bool (*check)(const char *value, Error *err);
    const char *help;
} Option;

/* Rows, ending with a NULL key, whose offsets count from `base`. */
typedef struct {
    const Option *options;
    size_t base;
} Section;

typedef enum { GROUP_TOP, GROUP_PLAIN, GROUP_CONSUMERS, GROUP_TABLES } GroupKind;

#define GROUP_SECTIONS 2

typedef struct {
    const char *name;
    GroupKind kind;
    Side sides;
    const char *example; /* of the least that the group holds */
    const char *help;
    Section sections[GROUP_SECTIONS];
} Group;

/* The top level comes first, and a NULL name last. */
extern const Group config_groups[];
/* A row's place here is its bit in TableEntry.given. */
extern const Option table_options[];

/* A `tables` entry while it is read; `as` is split afterwards. */
typedef struct {
    TableEntry entry;
    char *as;
} TableDraft;

/* Steps through a group's options. Start from {.group = group}. */
typedef struct {
    const Group *group;
    size_t section;
    const Option *option;
    size_t offset; /* of the option's field in the group's record */
} OptionCursor;

bool option_next(OptionCursor *cursor);
