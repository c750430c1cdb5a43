/* What the lines of a pins.txt mean. Each fails to compile if its name is gone or has changed. */
#include <stddef.h>

#define PIN(name, holds) _Static_assert(holds, #name " has changed");
#define HAS_TYPE(expression, ...) __builtin_types_compatible_p(__typeof__(expression) *, __typeof__(__VA_ARGS__) *)
#define MEMBER(type, name) (((type *)0)->name)
#define GAP(type, before, name) (offsetof(type, name) - offsetof(type, before) - sizeof MEMBER(type, before))

#define CONSTANT(name, value) PIN(name, name == (value))
#define FUNCTION(name, ...) PIN(name, HAS_TYPE(name, __VA_ARGS__))
#define TYPE(name, ...) PIN(name, HAS_TYPE(name, __VA_ARGS__))
/* Programs may fill a struct by position, so no field may come between two others. */
#define FIRST_FIELD(type, name, ...) PIN(type.name, HAS_TYPE(MEMBER(type, name), __VA_ARGS__) && !offsetof(type, name))
#define FIELD(type, name, before, ...)                                                                                 \
    PIN(type.name, HAS_TYPE(MEMBER(type, name), __VA_ARGS__) && GAP(type, before, name) < __alignof(MEMBER(type, name)))
/* The compiler cannot check these, so pins.py does. WITH says that a switch leaves a function in. */
#define MACRO(name)
#define SWITCH(name)
#define WITH(switch, name)
