#include "exporter/follow/state.h"

#include "exporter/follow/layout.h"

static void write_track(const Follower *follower, const Track *track, cJSON *json)
{
    json_add_flag(json, "landed", track->landed);
    json_add_flag(json, "copied", track->copied);
    json_add_int(json, "round", track->round);
    json_add_int(json, "time", track_latest_time(follower, track));
    cJSON *retired = cJSON_AddArrayToObject(json, "retired");
    for (guint i = 0; i < track->retired->len; i++)
        cJSON_AddItemToArray(retired, cJSON_CreateString(track->retired->pdata[i]));
    if (track->known != NULL)
        cJSON_AddItemToObject(json, track->sound ? "layout" : "stale",
                              layout_to_json(track->known));
    /* A repair starts again in a new session. */
    if (track->copy.phase == PHASE_GATHERED && track->copy.scope == NULL) {
        cJSON *copy = cJSON_AddObjectToObject(json, "copy");
        json_add_string(copy, "id", track->copy.id);
        json_add_int(copy, "round", track->copy.round);
        cJSON_AddItemToObject(copy, "layout", layout_to_json(track->copy.plan));
    }
}

cJSON *memory_write(const Follower *follower)
{
    cJSON *json = cJSON_CreateObject();
    json_add_string(json, "system", follower->server.system);
    json_add_int(json, "timeline", follower->server.timeline);
    json_add_string(json, "slot", follower->slot.name);
    json_add_int(json, "publication", follower->publication_id);
    json_add_flag(json, "second_publication", follower->reads_second);
    json_add_int(json, "start_time", follower->start_time);
    cJSON *unseen = cJSON_AddArrayToObject(json, "unseen");
    for (guint i = 0; i < follower->unseen->len; i++)
        cJSON_AddItemToArray(unseen,
                             cJSON_CreateNumber(g_array_index(follower->unseen, uint32_t, i)));
    cJSON *tables = cJSON_AddObjectToObject(json, "tables");
    for (guint i = 0; i < follower->tracks->len; i++) {
        const Track *track = follower->tracks->pdata[i];
        if (track->landed || track->copy.phase == PHASE_GATHERED)
            write_track(follower, track, cJSON_AddObjectToObject(tables, track->label));
    }
    return json;
}

/* NULL also where the configuration now gives the table another name on the target. */
static TablePlan *read_layout(const Follower *follower, const Track *track, const cJSON *json,
                              int64_t round)
{
    if (rounds_forbid_merge(follower->export->rounds, round))
        return NULL;
    g_autoptr(TablePlan) plan = layout_from_json(follower->config, json);
    return plan != NULL && strcmp(plan->label, track->label) == 0 ? g_steal_pointer(&plan) : NULL;
}

static void read_copy(Follower *follower, Track *track, const cJSON *json)
{
    TableCopy *copy = &track->copy;
    copy->round = json_int(json, "round", 0);
    if (json_string(json, "id") == NULL ||
        (copy->plan = read_layout(follower, track, json_get(json, "layout"), copy->round)) == NULL)
        return;
    copy->id = g_strdup(json_string(json, "id"));
    copy->phase = PHASE_GATHERED;
    copy_open_side(follower, track);
}

static void read_track(Follower *follower, const cJSON *json)
{
    Track *track = track_add(follower, json->string);
    track->landed = json_flag(json, "landed");
    track->copied = json_flag(json, "copied");
    track->round = json_int(json, "round", 0);
    track->time_floor = json_int(json, "time", 0);
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(json, "retired"))
        if (cJSON_IsString(item))
            g_ptr_array_add(track->retired, g_strdup(item->valuestring));

    const cJSON *layout = json_get(json, "layout");
    g_autoptr(TablePlan) known = read_layout(follower, track, layout, track->round);
    track->sound = track->published_whole = known != NULL;
    if (known != NULL)
        track_follow(follower, track, known);
    else
        cJSON_ArrayForEach (item,
                            json_get(layout != NULL ? layout : json_get(json, "stale"), "columns"))
            if (json_string(item, "name") != NULL)
                g_ptr_array_add(track->retired, g_strdup(json_string(item, "name")));
    read_copy(follower, track, json_get(json, "copy"));
}

void memory_read_tracks(Follower *follower, const cJSON *section)
{
    bool outdated = false;
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(section, "tables")) {
        read_track(follower, item);
        const Track *track = follower->tracks->pdata[follower->tracks->len - 1];
        outdated |= (json_get(item, "layout") != NULL) != track->sound ||
                    (json_get(item, "copy") != NULL) != (track->copy.phase == PHASE_GATHERED);
    }
    cJSON_ArrayForEach (item, json_get(section, "unseen")) {
        uint32_t xid = (uint32_t)item->valuedouble;
        g_array_append_val(follower->unseen, xid);
    }
    follower->dirty = outdated;
}
