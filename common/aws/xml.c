#include "common/aws/xml.h"

#include <expat.h>
#include <stdbool.h>
#include <string.h>

#define DEEPEST 32

typedef struct {
    XML_Parser parser;
    XmlNode *root;
    XmlNode *open;
    int depth;
} Builder;

static void on_start(void *context, const char *name, G_GNUC_UNUSED const char **attributes)
{
    Builder *builder = context;
    XmlNode *node = g_new(XmlNode, 1);
    *node = (XmlNode){g_strdup(name), g_string_new(NULL),
                      g_ptr_array_new_with_free_func((GDestroyNotify)xml_free), builder->open};
    if (builder->open == NULL)
        builder->root = node;
    else
        g_ptr_array_add(builder->open->children, node);
    builder->open = node;
    if (++builder->depth > DEEPEST)
        XML_StopParser(builder->parser, XML_FALSE);
}

static void on_end(void *context, G_GNUC_UNUSED const char *name)
{
    Builder *builder = context;
    builder->open = builder->open->parent;
    builder->depth--;
}

static void on_text(void *context, const char *text, int size)
{
    g_string_append_len(((Builder *)context)->open->text, text, size);
}

XmlNode *xml_parse(const char *text, size_t size)
{
    Builder builder = {.parser = XML_ParserCreate(NULL)};
    XML_SetUserData(builder.parser, &builder);
    XML_SetElementHandler(builder.parser, on_start, on_end);
    XML_SetCharacterDataHandler(builder.parser, on_text);
    if (XML_Parse(builder.parser, text, (int)size, XML_TRUE) != XML_STATUS_OK)
        g_clear_pointer(&builder.root, xml_free);
    XML_ParserFree(builder.parser);
    return builder.root;
}

void xml_free(XmlNode *node)
{
    if (node == NULL)
        return;
    g_free(node->name);
    g_string_free(node->text, true);
    g_ptr_array_unref(node->children);
    g_free(node);
}

const XmlNode *xml_find(const XmlNode *node, const char *name)
{
    for (guint i = 0; node != NULL && i < node->children->len; i++) {
        const XmlNode *child = node->children->pdata[i];
        const XmlNode *found = strcmp(child->name, name) == 0 ? child : xml_find(child, name);
        if (found != NULL)
            return found;
    }
    return NULL;
}

const char *xml_text(const XmlNode *node, const char *name)
{
    const XmlNode *found = xml_find(node, name);
    return found == NULL ? NULL : found->text->str;
}
