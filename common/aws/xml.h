/* An AWS reply as a tree of elements. Attributes are dropped; the root owns the whole tree. */
#pragma once

#include <glib.h>

typedef struct XmlNode {
    char *name;
    GString *text;
    GPtrArray *children; /* XmlNode */
    struct XmlNode *parent;
} XmlNode;

/* NULL unless the text is one whole document. */
XmlNode *xml_parse(const char *text, size_t size);
void xml_free(XmlNode *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XmlNode, xml_free)

/* The first element of that name at any depth below `node`, or NULL. `node` may be NULL. */
const XmlNode *xml_find(const XmlNode *node, const char *name);
const char *xml_text(const XmlNode *node, const char *name);
