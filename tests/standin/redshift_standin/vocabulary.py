"""The functions and catalog relations that Redshift has. All others do not exist."""


def _words(text: str) -> frozenset:
    return frozenset(text.split())


FUNCTIONS = _words("""abs acos add_months any_value ascii asin atan atan2 avg bit_and bit_or
    bool_and bool_or bpcharcmp btrim can_json_parse cbrt ceil ceiling char_length character_length
    charindex chr coalesce concat convert_timezone cos cot count cume_dist current_database
    current_setting current_user_id date_part date_trunc db_collation degrees dense_rank exp extract
    first_value floor fnv_hash from_hex from_varbyte getdate greatest initcap is_valid_json
    is_valid_json_array json_array_length json_extract_array_element_text json_extract_path_text
    json_parse json_serialize json_serialize_to_varbyte json_size json_typeof lag last_day
    last_value lead least left len length ln log lower lpad ltrim max md5 min mod nth_value ntile
    nullif octet_length percent_rank percentile_cont percentile_disc pg_backend_pid
    pg_cancel_backend pg_terminate_backend pi position pow power quote_ident quote_literal radians
    random rank regexp_count regexp_instr regexp_replace regexp_substr repeat replace replicate
    reverse right round row_number rpad rtrim sha2 sign sin split_part sqrt st_asewkb
    st_geomfromewkb st_geomfromtext st_makepoint st_point stddev stddev_pop stddev_samp strpos
    strtol substring sum tan textlen timezone to_char to_date to_hex to_number to_timestamp
    to_varbyte translate trim trunc upper var_pop var_samp variance""")
TEXT_FUNCTIONS = _words("""initcap left lower lpad repeat replace reverse right rpad split_part
    translate upper""")
UNMODELLED_FUNCTIONS = _words("""crc32 func_sha1 geometrytype months_between sha1 st_asbinary
    st_asewkt st_astext st_geogfromtext st_geogfromwkb st_geomfromewkt st_geomfromwkb st_setsrid
    st_srid st_x st_y""")

LEADER_FUNCTIONS = _words("""age array_lower array_to_string array_upper col_description
    current_schema current_schemas format_encoding format_type generate_series get_bit get_byte
    has_database_privilege has_schema_privilege has_table_privilege isfinite now obj_description
    pg_get_constraintdef pg_get_expr pg_get_userbyid pg_get_viewdef pg_table_is_visible set_bit
    set_byte substr to_ascii version""")
LEADER_WORDS = _words("current_timestamp current_time localtime localtimestamp current_schema")

# Words that a bracket may follow without making a call.
KEYWORDS = _words("""all and any as between by case distinct else escape except exists from group
    having ilike in insert intersect is join like limit minus not offset on or over qualify select
    set some then to union using values when where zone""")

SHADOWED_CATALOG = _words("""pg_attrdef pg_attribute pg_class pg_constraint pg_database pg_index
    pg_namespace pg_settings pg_table_def pg_tables pg_type pg_user pg_views""")
PLAIN_CATALOG = _words("""pg_depend pg_description pg_group pg_inherits pg_locks pg_proc
    pg_rewrite pg_stat_activity""")
SHADOWED_INFORMATION = _words("columns key_column_usage table_constraints tables")
SYSTEM_PREFIXES = ("stl_", "stv_", "svl_", "svv_", "sys_")
PROVISIONED_PREFIXES = ("stl_", "stv_", "svl_")
