// SPDX-License-Identifier: MIT
#include "json_line.h"

#include <json-c/json_object.h>

void with_json_c(struct buf *out, unsigned int line)
{
	const unsigned int how = JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_ADD_CONSTANT_KEY;
	struct json_object *object = json_object_new_object();

	for (size_t i = 0; i < sizeof(texts) / sizeof(*texts); i++)
		json_object_object_add_ex(object, texts[i][0], json_object_new_string(texts[i][1]),
					  how);
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		json_object_object_add_ex(object, numbers[i], json_object_new_uint64(line), how);
	buf_str(out, json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN));
	json_object_put(object);
}
