/* zarr.hpp: zarr.h for C++11 and later, with handles that close themselves and types checked against the array's.
 *
 *     zarr::store store = zarr::open_dir("station.zarr").or_throw();
 *     zarr::array wind = store.create_array("wind", zarr::array_desc(ZARR_FLOAT32, {0, 3})).or_throw();
 *     wind.append(std::vector<float>{1, 2, 3}).or_throw();
 *     for (double speed : wind.read<double>(zarr::rows(0, 1), zarr::options().convert()).or_throw()) print(speed);
 *
 * It has no implementation of its own: link zarr.h's. Each method does what the C function of that name says, so the
 * comments here give only what differs.
 *
 * FAILURES   Whatever can fail returns a zarr::status or a zarr::result<T>. Only their or_throw() throws, and no code
 *            here depends on whether exceptions are on, so one program may have files built both ways.
 * HANDLES    They move, and do not copy. Each keeps open what it was opened from, so they may end in any order. One
 *            that is empty or was moved from fails with ZARR_ERR_ARGUMENT. get() gives the C handle: do not close it.
 * MEMORY     It comes from the store's allocator, unless you ask for a std::string. A lack of it is ZARR_ERR_MEMORY.
 * SWITCHES   Define the same ones in every file. They leave out here what they leave out of zarr.h. */
#ifndef ZARR_HPP_INCLUDED
#define ZARR_HPP_INCLUDED
#include "zarr.h"

#include <array>
#include <atomic>
#include <complex>
#include <cstdio>
#include <cstring>
#include <exception>
#include <initializer_list>
#include <new>
#include <string>
#include <type_traits>
#include <utility>

#ifdef __clang__
#define ZARRI_MUST_USE __attribute__((warn_unused_result))
#else
#define ZARRI_MUST_USE [[nodiscard]]
#endif

/* A dataset's variable, with the name, the type and the shape of a member of your struct. */
#define ZARR_VARIABLE(Row, member) (::zarr::variable<Row>::of<decltype(Row::member)>(#member, offsetof(Row, member)))

namespace zarr {
#ifdef ZARR_STATIC
inline namespace { /* Each file has a zarr.h of its own, so it needs its own copy of this too. */
#endif

/* ---- Failures ---- */

class exception;

/* Whether a call succeeded. The compiler warns if it is dropped. */
class ZARRI_MUST_USE status {
  public:
    status() = default;
    explicit status(const zarr_error &error) : error_(error) {}
    /* A failure whose message is "key: cause". `key` may be null. */
    status(zarr_status code, const char *key, const char *cause) {
        zarr_error_set(&error_, code, key, cause);
        error_.status = code; /* As that call did, but an analyser cannot see into it. */
    }

    explicit operator bool() const { return error_.status == ZARR_OK; }
    zarr_status code() const { return error_.status; }
    const char *message() const { return error_.message; }
    const zarr_error &error() const { return error_; }
    /* Throws a zarr::exception after a failure. Without exceptions that type is incomplete, so this does not compile.
     */
    template <class Exception = exception> void or_throw() const {
        if (!*this) Exception::raise_for(*this);
    }

  private:
    zarr_error error_{};
};

/* A value or a failure. Each way to take the value says what a failure does, and moves the value out. */
template <class T> class ZARRI_MUST_USE result : public status {
  public:
    result(T value) : value_(std::move(value)) {}
    result(const status &outcome, T value) : status(outcome), value_(std::move(value)) {}
    /* Passes a failure on. There is no success without a value. */
    result(const status &failure)
        : status(failure ? status(ZARR_ERR_ARGUMENT, nullptr, "a result lacks its value") : failure), value_() {}

    template <class Exception = exception> T or_throw() {
        status::or_throw<Exception>();
        return std::move(value_);
    }
    /* Moves the value into `target`, which a failure leaves alone. */
    status into(T &target) {
        if (*this) target = std::move(value_);
        return *this;
    }
    T value_or(T fallback) { return std::move(*this ? value_ : fallback); }

  private:
    T value_;
};

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
class exception : public std::exception {
  public:
    explicit exception(const status &failure) : failure_(failure) {}
    const char *what() const noexcept override { return failure_.message(); }
    zarr_status code() const noexcept { return failure_.code(); }
    const zarr_error &error() const noexcept { return failure_.error(); }
    [[noreturn]] static void raise_for(const status &failure) { throw exception(failure); }

  private:
    status failure_;
};
#endif

/* ---- Types ---- */

namespace detail {
class collector;
template <uint32_t Dtype> using dtype_is = std::integral_constant<uint32_t, Dtype>;
template <bool Condition> using only_if = typename std::enable_if<Condition>::type;

constexpr uint32_t integer_dtype(size_t size, uint32_t int8) {
    return size == 1 ? int8 : size == 2 ? int8 + 1 : size == 4 ? int8 + 2 : size == 8 ? int8 + 3 : 0;
}
template <class T>
struct number_dtype
    : dtype_is<std::is_integral<T>::value ? integer_dtype(sizeof(T), std::is_signed<T>::value ? ZARR_INT8 : ZARR_UINT8)
                                          : 0> {};
} // namespace detail

/* The data type of a C++ type, or 0. Specialise it for a type of your own, such as a half float or a packed record.
 * An int64_t also serves for the two times. */
template <class T> struct dtype_of : detail::number_dtype<T> {};
template <> struct dtype_of<char> : detail::dtype_is<0> {}; /* Its sign depends on the CPU. */
template <> struct dtype_of<bool> : detail::dtype_is<ZARR_BOOL> {};
template <> struct dtype_of<float> : detail::dtype_is<ZARR_FLOAT32> {};
template <> struct dtype_of<double> : detail::dtype_is<sizeof(double) == 8 ? ZARR_FLOAT64 : ZARR_FLOAT32> {};
template <> struct dtype_of<std::complex<float>> : detail::dtype_is<ZARR_COMPLEX64> {};
template <> struct dtype_of<std::complex<double>> : detail::dtype_is<ZARR_COMPLEX128> {};

/* Values that lie next to each other, and belong to someone else. */
template <class T> class span {
  public:
    span() = default;
    span(T *data, size_t size) : data_(data), size_(size) {}
    T *data() const { return data_; }
    size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    T *begin() const { return data_; }
    T *end() const { return data_ + size_; }
    T &operator[](size_t index) const { return data_[index]; }

  private:
    T *data_ = nullptr;
    size_t size_ = 0;
};

/* Text that belongs to someone else. A NUL follows it. */
class text {
  public:
    text() = default;
    text(const char *chars) : text(chars, chars != nullptr ? std::strlen(chars) : 0) {}
    text(const std::string &chars) : text(chars.c_str(), chars.size()) {}
    const char *c_str() const { return chars_; }
    const char *data() const { return chars_; }
    size_t size() const { return size_; }
    operator std::string() const { return std::string(chars_, chars_ + size_); }
    friend bool operator==(text one, text other) {
        return one.size_ == other.size_ && (one.size_ == 0 || std::memcmp(one.chars_, other.chars_, one.size_) == 0);
    }
    friend bool operator!=(text one, text other) { return !(one == other); }

  private:
    friend class array;
    friend class detail::collector;
    text(const char *chars, size_t size) : chars_(chars), size_(size) {}
    /* Copies `size` characters and a NUL to `*tail`, and moves that on. */
    static text copy_to(char **tail, const char *chars, size_t size) {
        char *const start = *tail;
        if (size > 0) std::memcpy(start, chars, size);
        start[size] = 0;
        *tail += size + 1;
        return {start, size};
    }
    const char *chars_ = "";
    size_t size_ = 0;
};

/* Values that a call gave. It owns them, and may outlive the store, but not an allocator of yours. */
template <class T> class buffer {
  public:
    buffer() = default;
    buffer(buffer &&other) noexcept : heap_(other.heap_), values_(other.values_) { other.values_ = span<T>(); }
    buffer &operator=(buffer &&other) noexcept {
        buffer taken(std::move(other));
        std::swap(heap_, taken.heap_);
        std::swap(values_, taken.values_);
        return *this;
    }
    ~buffer() {
        if (data() != nullptr) heap_.release(heap_.context, data());
    }

    /* `count` values that are not initialised, and `extra` bytes after them. */
    static result<buffer> allocate(const zarr_allocator &heap, uint64_t count, uint64_t extra = 0) {
        static_assert(std::is_trivially_copyable<T>::value && alignof(T) <= 8,
                      "a zarr::buffer holds plain values that are aligned to 8 bytes at most");
        const bool overflows = count > (UINT64_MAX - extra) / sizeof(T);
        const uint64_t bytes = overflows ? UINT64_MAX : count * sizeof(T) + extra;
        const auto take = heap.allocate_lasting != nullptr ? heap.allocate_lasting : heap.allocate;
        buffer made;
        if (bytes == 0) return result<buffer>(std::move(made));
        void *memory = bytes <= PTRDIFF_MAX ? take(heap.context, static_cast<size_t>(bytes)) : nullptr;
        if (memory == nullptr) {
            zarr_error error = status(ZARR_ERR_MEMORY, nullptr, "out of memory for a handle or a result").error();
            error.needed = bytes;
            return status(error);
        }
        made.heap_ = heap;
        made.values_ = span<T>(static_cast<T *>(memory), static_cast<size_t>(count));
        return result<buffer>(std::move(made));
    }

    T *data() { return values_.data(); }
    const T *data() const { return values_.data(); }
    size_t size() const { return values_.size(); }
    bool empty() const { return values_.empty(); }
    T *begin() { return values_.begin(); }
    const T *begin() const { return values_.begin(); }
    T *end() { return values_.end(); }
    const T *end() const { return values_.end(); }
    T &operator[](size_t index) { return values_[index]; }
    const T &operator[](size_t index) const { return values_[index]; }

  private:
    zarr_allocator heap_{};
    span<T> values_;
};

namespace detail {
/* The type of the values in a C array or a std::array, however deeply those are nested, and its lengths. */
template <class T> struct nested {
    using type = T;
    static constexpr uint32_t rank = 0;
    static void get_shape(uint64_t *) {}
};
template <class T, size_t N> struct nested<T[N]> {
    using type = typename nested<T>::type;
    static constexpr uint32_t rank = nested<T>::rank + 1;
    static void get_shape(uint64_t *shape) {
        *shape = N;
        nested<T>::get_shape(shape + 1);
    }
};
template <class T, size_t N> struct nested<std::array<T, N>> : nested<T[N]> {
    static_assert(sizeof(std::array<T, N>) == sizeof(T[N]), "this std::array has padding");
};
template <class T> using value_in = typename nested<typename std::remove_const<T>::type>::type;

/* A container's elements. Anything else, such as a C array or a struct, is one element. */
template <class Values>
auto elements(Values &values, int) -> span<typename std::remove_pointer<decltype(values.data())>::type> {
    return {values.data(), static_cast<size_t>(values.size())};
}
template <class Value> span<Value> elements(Value &value, long) {
    return {&value, 1};
}
template <class Values>
using element_of = typename std::remove_pointer<decltype(elements(std::declval<Values &>(), 0).data())>::type;
template <class Values> using value_of = value_in<element_of<Values>>;

template <class Values> span<const char> bytes_to_write(const Values &values) {
    const auto all = elements(values, 0);
    return {reinterpret_cast<const char *>(all.data()), all.size() * sizeof(element_of<const Values>)};
}
template <class Values> span<char> bytes_to_fill(Values &values) {
    static_assert(!std::is_const<element_of<Values>>::value, "zarr cannot read into const values");
    const auto all = elements(values, 0);
    return {reinterpret_cast<char *>(all.data()), all.size() * sizeof(element_of<Values>)};
}

template <class T> constexpr uint32_t known_dtype() {
    static_assert(dtype_of<T>::value != 0, "this is no Zarr data type, or no contiguous container of one");
    return dtype_of<T>::value;
}

inline bool is_stored_as(uint32_t dtype, uint32_t stored) {
    return dtype == stored || (dtype == ZARR_INT64 && (stored == ZARR_DATETIME64 || stored == ZARR_TIMEDELTA64));
}

inline status wrong_type(const char *key, uint32_t stored, uint32_t given, const char *remedy) {
    const char *const parts[] = {"the array holds ", zarr_dtype_name(stored), ", not ", zarr_dtype_name(given), remedy};
    char cause[160] = "";
    for (const char *part : parts)
        std::strncat(cause, part != nullptr ? part : "?", sizeof cause - 1 - std::strlen(cause));
    return {ZARR_ERR_TYPE, key, cause};
}
} // namespace detail

/* ---- Descriptions. `raw` has the fields that no method sets. They keep pointers to the text that they are given. ----
 */

/* One number for each axis: a list in braces, or a container of uint64_t. It is for parameters, and keeps a pointer. */
class indices : public span<const uint64_t> {
  public:
    indices() = default;
    indices(std::initializer_list<uint64_t> list) : span(list.begin(), list.size()) {}
    template <class List, class = decltype(std::declval<const List &>().data())>
    indices(const List &list) : span(list.data(), list.size()) {}
};

namespace detail {
/* Returns false, and copies nothing, unless the list has `count` items and those fit. */
template <class List, class T, size_t N> bool copy_list(const List &list, size_t count, T (&to)[N]) {
    if (list.size() != count || count > N) return false;
    for (size_t i = 0; i < count; i++) to[i] = list.begin()[i];
    return true;
}

/* For methods that set a field, and can be chained. */
template <class Self> class chained {
  protected:
    template <class T> Self &set(T &field, T value) {
        field = value;
        return static_cast<Self &>(*this);
    }
};
} // namespace detail

/* The options of one call. */
class options : public detail::chained<options> {
  public:
    zarr_options raw{}; /* But for as_dtype, which follows from the type of your values. */

    /* Allows values of another type than the array's. `overflow` is a ZARR_OVERFLOW_ value. */
    options &convert(uint32_t overflow = ZARR_OVERFLOW_FAIL) {
        return set(converts_, true).set(raw.overflow, overflow);
    }
    options &axis(uint32_t index) { return set(raw.axis, index); }
    options &threads(uint32_t count) { return set(raw.threads, count); }
    options &if_length(uint64_t length) { return set(has_length_, true).set(length_, length); }

    bool converts() const { return converts_; }
    /* For a C function. It points into this object. */
    zarr_options get(uint32_t as_dtype = 0) const {
        zarr_options all = raw;
        all.as_dtype = as_dtype;
        if (has_length_) all.if_length = &length_;
        return all;
    }

  private:
    uint64_t length_ = 0;
    bool converts_ = false, has_length_ = false;
};

/* A part of an array, made by box() or rows(). By default it is the whole array. */
class region {
  private:
    friend class array;
    friend region box(indices start, indices count, indices step);
    friend region rows(uint64_t first, uint64_t count);
    enum class kind { whole, rows, box, uneven_box };
    kind kind_ = kind::whole;
    size_t rank_ = 0;
    zarr_region raw_{};
};

/* Each list has a number for each of the array's axes. `step` may be empty. */
inline region box(indices start, indices count, indices step = {}) {
    region made;
    made.rank_ = start.size();
    const bool is_even = detail::copy_list(start, made.rank_, made.raw_.start) &&
                         detail::copy_list(count, made.rank_, made.raw_.count) &&
                         (step.empty() || detail::copy_list(step, made.rank_, made.raw_.step));
    made.kind_ = is_even ? region::kind::box : region::kind::uneven_box;
    return made;
}

/* Whole rows along the axis of the call's options, which is the first by default. */
inline region rows(uint64_t first, uint64_t count) {
    region made;
    made.kind_ = region::kind::rows;
    made.raw_.start[0] = first;
    made.raw_.count[0] = count;
    return made;
}

class array_desc : public detail::chained<array_desc> {
  public:
    zarr_array_desc raw{};

    array_desc(uint32_t dtype, indices shape) {
        raw.dtype = dtype;
        raw.rank = static_cast<uint32_t>(shape.size());
        set_list(raw.shape, shape, "the shape has more than ZARR_MAX_RANK axes");
    }
    array_desc &chunks(indices shape) { return set_list(raw.chunks, shape, "chunks needs a length for each axis"); }
    array_desc &shards(indices shape) { return set_list(raw.shards, shape, "shards needs a length for each axis"); }
    array_desc &dims(std::initializer_list<const char *> names) {
        return set_list(raw.dims, names, "dims needs a name for each axis");
    }
    array_desc &codec(uint32_t id, int32_t level = 0) { return set(raw.codec, id).set(raw.level, level); }
    array_desc &format(uint32_t version) { return set(raw.format, version); }
    array_desc &if_exists(uint32_t action) { return set(raw.if_exists, action); }
    array_desc &attributes(const char *json) { return set(raw.attributes, json); }
    array_desc &time_unit(const char *unit) { return set(raw.time_unit, unit); }
    /* A value of the array's own type. */
    template <class T> array_desc &fill(const T &value) {
        static_assert(sizeof(T) <= sizeof fill_, "give a fill value of this size in raw.fill");
        std::memcpy(fill_, &value, sizeof(T));
        return set(fill_dtype_, detail::known_dtype<T>()).set(raw.fill_size, sizeof(T));
    }

  private:
    friend class store;
    template <class Field, class List> array_desc &set_list(Field &field, const List &list, const char *fault) {
        if (!detail::copy_list(list, raw.rank, field) && fault_ == nullptr) fault_ = fault;
        return *this;
    }
    const char *fault_ = nullptr;
    uint64_t fill_[2] = {};
    uint32_t fill_dtype_ = 0;
};

namespace detail {
/* How a struct's member is stored. The C strings are text; other arrays are further axes. */
template <class Member> struct stored_member : nested<Member> {
    static uint32_t dtype() { return known_dtype<value_in<Member>>(); }
};
template <> struct stored_member<const char *> : nested<const char *> {
    static uint32_t dtype() { return ZARR_STRING; }
};
template <size_t N> struct stored_member<char[N]> : nested<char> {
    using type = char[N];
    static uint32_t dtype() { return ZARR_FIXED_BYTES; }
};
} // namespace detail

/* One array of a dataset whose rows are `Row`. ZARR_VARIABLE makes it. */
template <class Row> class variable : public detail::chained<variable<Row>> {
  public:
    zarr_variable raw{};

    template <class Member> static variable of(const char *name, size_t offset) {
        using stored = detail::stored_member<Member>;
        static_assert(std::is_trivially_copyable<Row>::value, "a dataset's row must be a plain struct");
        static_assert(stored::rank <= max_rank, "this member has too many axes");
        variable made;
        made.raw.name = name;
        made.raw.offset = offset;
        made.raw.size = sizeof(Member);
        made.raw.dtype = stored::dtype();
        made.raw.rank = stored::rank;
        if (zarr_dtype_size(made.raw.dtype) == 0 && made.raw.dtype != ZARR_STRING)
            made.raw.value_size = sizeof(typename stored::type);
        stored::get_shape(made.shape_);
        return made;
    }
    variable &units(const char *name) { return set(raw.units, name); }
    variable &missing(const char *json) { return set(raw.missing, json); }
    variable &attributes(const char *json) { return set(raw.attributes, json); }
    /* Names the axes of a member that is an array. */
    variable &dims(std::initializer_list<const char *> names) {
        if (!detail::copy_list(names, raw.rank, dims_)) fault_ = "dims needs a name for each axis of the member";
        return *this;
    }
    /* Stores an int64_t as a ZARR_DATETIME64 or a ZARR_TIMEDELTA64. */
    variable &time_unit(const char *unit, uint32_t dtype = ZARR_DATETIME64) {
        if (raw.dtype != ZARR_INT64) fault_ = "time_unit needs a member of the type int64_t";
        return set(raw.time_unit, unit).set(raw.dtype, dtype);
    }

  private:
    friend class store;
    static constexpr uint32_t max_rank = 8;
    using detail::chained<variable>::set;
    variable() = default;
    uint64_t shape_[max_rank] = {};
    const char *dims_[max_rank] = {};
    const char *fault_ = nullptr;
};

class dataset_desc : public detail::chained<dataset_desc> {
  public:
    zarr_dataset_desc raw{}; /* But for the variables and the row's size. */

    dataset_desc &dim(const char *name) { return set(raw.dim, name); }
    dataset_desc &attributes(const char *json) { return set(raw.attributes, json); }
    dataset_desc &chunk_rows(uint64_t count) { return set(raw.chunk_rows, count); }
    dataset_desc &format(uint32_t version) { return set(raw.format, version); }
    dataset_desc &if_exists(uint32_t action) { return set(raw.if_exists, action); }
    dataset_desc &increasing() { return set(raw.increasing, true); }
    /* Lets open_dataset take members of other types than the arrays'. */
    dataset_desc &convert() { return set(converts_, true); }

  private:
    friend class store;
    bool converts_ = false;
};

/* ---- Ownership, and calls to C ---- */

namespace detail {
#if ATOMIC_INT_LOCK_FREE == 2
using counter = std::atomic<unsigned>;
#else
using counter = unsigned; /* On such a CPU, as on a Cortex-M0, only one thread may open and close a store's handles. */
#endif

/* A C handle, which stays open while its C++ handle or anything that was opened from it exists. */
struct shared {
    counter users{1};
    void *raw = nullptr;
    zarr_status (*close)(void *raw, zarr_error *error) = nullptr;
    zarr_store *store = nullptr;
    shared *parent = nullptr;
    buffer<uint64_t> memory; /* Where this struct lies. */
};

inline zarr_status close_raw(zarr_store *raw, zarr_error *error) {
    return zarr_store_close(raw, error);
}
inline zarr_status close_raw(zarr_array *raw, zarr_error *) {
    return zarr_array_close(raw), ZARR_OK;
}
inline zarr_status close_raw(zarr_node *raw, zarr_error *) {
    return zarr_node_close(raw), ZARR_OK;
}
inline zarr_status close_raw(zarr_dataset *raw, zarr_error *) {
    return zarr_dataset_close(raw), ZARR_OK;
}
#ifndef ZARR_NO_WRITE
inline zarr_status close_raw(zarr_appender *raw, zarr_error *error) {
    return zarr_appender_close(raw, error);
}
#endif

inline void warn_by_default(void *, const char *message) {
#if defined(ZARR_NO_OS) || defined(ZARRI_BARE_METAL)
    (void)message;
#else
    std::fprintf(stderr, "zarr: closing failed: %s\n", message);
#endif
}

/* Ends one use, and closes what nobody uses any more. The failure to close `block` itself goes to `outcome`, if there
 * is one. Other failures have no caller to go to, and become warnings. */
inline void release(shared *block, zarr_error *outcome) {
    for (; block != nullptr && --block->users == 0; outcome = nullptr) {
        zarr_store_options settings;
        zarr_error error{};
        zarr_store_get_options(block->store, &settings);
        const auto close = block->close;
        void *const raw = block->raw;
        shared *const parent = block->parent;
        (void)buffer<uint64_t>(std::move(block->memory));
        block = parent;
        if (close == nullptr || close(raw, outcome != nullptr ? outcome : &error) == ZARR_OK || outcome != nullptr)
            continue;
        (settings.warn != nullptr ? settings.warn : warn_by_default)(settings.warn_context, error.message);
    }
}

template <class Raw> class handle {
  public:
    handle() = default;
    handle(handle &&other) noexcept : block_(other.block_) { other.block_ = nullptr; }
    handle &operator=(handle &&other) noexcept {
        handle taken(std::move(other));
        std::swap(block_, taken.block_);
        return *this;
    }
    ~handle() { release(block_, nullptr); }

    explicit operator bool() const { return block_ != nullptr; }
    Raw *get() const { return block_ != nullptr ? static_cast<Raw *>(block_->raw) : nullptr; }

  protected:
    /* Takes over `raw`, which is closed if this fails. Without `closes` it belongs to the parent. */
    status own(Raw *raw, zarr_store *store, shared *parent, bool closes) {
        buffer<uint64_t> memory;
        const status taken =
            buffer<uint64_t>::allocate(*zarr_store_allocator(store), (sizeof(shared) + 7) / 8).into(memory);
        if (!taken) {
            if (closes) close_raw(raw, nullptr);
            return taken;
        }
        block_ = new (memory.data()) shared;
        block_->memory = std::move(memory);
        block_->raw = raw;
        block_->store = store;
        block_->parent = parent;
        if (closes)
            block_->close = [](void *open, zarr_error *error) { return close_raw(static_cast<Raw *>(open), error); };
        if (parent != nullptr) ++parent->users;
        return taken;
    }
    /* The handle for what a call has opened from this one. */
    template <class Child, class ChildRaw>
    result<Child> child(const status &opened, ChildRaw *raw, bool closes = true) const {
        if (!opened || block_ == nullptr) return opened;
        Child made;
        const status owned = static_cast<handle<ChildRaw> &>(made).own(raw, block_->store, block_, closes);
        return {owned, std::move(made)};
    }
    status close_now() {
        if (block_ != nullptr && block_->users > 1)
            return {ZARR_ERR_ARGUMENT, nullptr, "handles that were opened from the store still exist; end them first"};
        zarr_error error{};
        release(block_, &error);
        block_ = nullptr;
        return status(error);
    }
    status check_open() const {
        return *this ? status() : status(ZARR_ERR_ARGUMENT, nullptr, "the handle is empty, closed or moved from");
    }
    /* These two need an open handle. */
    zarr_store *raw_store() const { return block_->store; }
    const zarr_allocator &heap() const { return *zarr_store_allocator(block_->store); }

  private:
    template <class> friend class handle;
    shared *block_ = nullptr;
};

/* What a C function gets for an argument. It would take text to end at its first NUL. */
template <class T> auto unwrap(const T &chars, int) -> decltype(chars.c_str()) {
    return chars.c_str();
}
template <class Raw> Raw *unwrap(const handle<Raw> &wrapped, int) {
    return wrapped.get();
}
template <class T, only_if<!std::is_class<T>::value> * = nullptr> T &unwrap(T &plain, long) {
    return plain;
}
template <class T> auto is_cut(const T &chars, int) -> decltype(chars.c_str() != nullptr) {
    return chars.size() > 0 && std::memchr(chars.c_str(), 0, chars.size()) != nullptr;
}
template <class T> bool is_cut(const T &, long) {
    return false;
}
} // namespace detail

/* Calls any C function that ends with a zarr_error, and adds that. Handles and strings may be passed as they are. */
template <class Function, class... Arguments> status call(Function function, Arguments &&...arguments) {
    for (const bool is_cut : {false, detail::is_cut(arguments, 0)...})
        if (is_cut) return {ZARR_ERR_ARGUMENT, nullptr, "a path, a name or other text holds a NUL"};
    zarr_error error{};
    error.status = function(detail::unwrap(arguments, 0)..., &error);
    return status(error);
}

namespace detail {
/* Reads into a new buffer, whose size the same read gives when it is refused for having none. */
template <class T, class Read> result<buffer<T>> read_new(const zarr_allocator &heap, bool zeroes, Read read) {
    const status probe = read(nullptr, size_t{0});
    if (probe.code() != ZARR_ERR_BUFFER) return {probe, buffer<T>()};
    const uint64_t bytes = probe.error().needed;
    buffer<T> values;
    status done = buffer<T>::allocate(heap, bytes / sizeof(T)).into(values);
    if (done && zeroes) std::memset(static_cast<void *>(values.data()), 0, values.size() * sizeof(T));
    if (done) done = read(values.data(), values.size() * sizeof(T));
    return {done, std::move(values)};
}

inline span<const char> item_bytes(const char *item) {
    return {item, text(item).size()};
}
template <class Item> auto item_bytes(const Item &item) -> decltype(item.data(), span<const char>()) {
    static_assert(sizeof *item.data() == 1, "an item must be a string, or a container of bytes");
    return bytes_to_write(item);
}

/* Gives `use` the strings as zarr_items. */
template <class Strings, class Use> status with_items(const zarr_allocator &heap, const Strings &strings, Use use) {
    zarr_items items{};
    for (const auto &item : strings) {
        items.count++;
        items.data_size += item_bytes(item).size();
    }
    buffer<uint64_t> offsets;
    const status taken = buffer<uint64_t>::allocate(heap, items.count + 1, items.data_size).into(offsets);
    if (!taken) return taken;
    char *const data = reinterpret_cast<char *>(offsets.end());
    uint64_t *offset = offsets.data();
    *offset = 0;
    for (const auto &item : strings) {
        const span<const char> bytes = item_bytes(item);
        if (!bytes.empty()) std::memcpy(data + *offset, bytes.data(), bytes.size());
        offset[1] = offset[0] + bytes.size();
        offset++;
    }
    items.data = data;
    items.offsets = offsets.data();
    return use(&items);
}

#ifndef ZARR_NO_WRITE
inline status check_appender_options(const options &how) {
    const zarr_options raw = how.get();
    if (raw.axis == 0 && raw.if_length == nullptr && raw.strides == nullptr) return {};
    return {ZARR_ERR_ARGUMENT, nullptr, "an appender takes no axis, strides or if_length"};
}

inline zarr_appender_options appender_options(uint64_t max_rows, const options &how) {
    zarr_appender_options settings{};
    settings.max_rows = max_rows;
    settings.threads = how.raw.threads;
    settings.lock_timeout_ms = how.raw.lock_timeout_ms;
    settings.no_sync = how.raw.no_sync;
    settings.defer_consolidated = how.raw.defer_consolidated;
    settings.overflow = how.raw.overflow;
    settings.store_fill = how.raw.store_fill;
    return settings;
}

inline status set_attribute(zarr_store *store, text path, text name, text value) {
    return call(zarr_attr_set_string, store, path, name, value, nullptr);
}
template <class T, only_if<std::is_arithmetic<T>::value> * = nullptr>
status set_attribute(zarr_store *store, text path, text name, T value) {
    static_assert(!std::is_same<T, char>::value, "give a character as a string");
    if (std::is_same<T, bool>::value)
        return call(zarr_attr_set_bool, store, path, name, static_cast<bool>(value), nullptr);
    if (std::is_floating_point<T>::value)
        return call(zarr_attr_set_double, store, path, name, static_cast<double>(value), nullptr);
    if (std::is_signed<T>::value)
        return call(zarr_attr_set_int, store, path, name, static_cast<int64_t>(value), nullptr);
    return call(zarr_attr_set_uint, store, path, name, static_cast<uint64_t>(value), nullptr);
}
template <class List,
          only_if<std::is_same<element_of<const List>, const double>::value && std::is_class<List>::value> * = nullptr>
status set_attribute(zarr_store *store, text path, text name, const List &list) {
    return call(zarr_attr_set_doubles, store, path, name, list.data(), list.size(), nullptr);
}
template <size_t N> status set_attribute(zarr_store *store, text path, text name, const double (&list)[N]) {
    return call(zarr_attr_set_doubles, store, path, name, list, N, nullptr);
}
#endif
} // namespace detail

/* ---- Handles ---- */

/* The metadata and attributes of an array or a group, as they were when it was opened. */
class node : public detail::handle<zarr_node> {
  public:
    uint32_t kind() const { return *this ? zarr_node_kind(get()) : 0; }
    /* Both are JSON, and belong to the node. */
    text metadata() const { return *this ? zarr_node_metadata(get()) : ""; }
    text attributes() const { return *this ? zarr_node_attributes(get()) : ""; }

    /* T is bool, an integer, double, buffer<double> for a list, or for text std::string or buffer<char>. A NUL follows
     * the characters of that buffer. */
    template <class T> result<T> attribute(text name) const {
        T value{};
        status done = check_open();
        if (done) done = get_into(name, value);
        return {done, std::move(value)};
    }

  private:
    status get_into(text name, bool &value) const { return call(zarr_attr_get_bool, *this, name, &value); }
    status get_into(text name, double &value) const { return call(zarr_attr_get_double, *this, name, &value); }
    status get_into(text name, int64_t &value) const { return call(zarr_attr_get_int, *this, name, &value); }
    status get_into(text name, uint64_t &value) const { return call(zarr_attr_get_uint, *this, name, &value); }
    template <class T> status get_into(text name, T &value) const {
        static_assert(std::is_integral<T>::value, "an attribute cannot be read as this type");
        using wide_type = typename std::conditional<std::is_signed<T>::value, int64_t, uint64_t>::type;
        wide_type wide = 0;
        const status done = get_into(name, wide);
        value = static_cast<T>(wide);
        if (static_cast<wide_type>(value) == wide) return done;
        return {ZARR_ERR_TYPE, name.c_str(), "the attribute does not fit the type that it is read as"};
    }
    status get_into(text name, buffer<double> &values) const {
        size_t count = 0;
        status done = call(zarr_attr_get_doubles, *this, name, nullptr, size_t{0}, &count);
        if (done.code() != ZARR_ERR_BUFFER) return done;
        done = buffer<double>::allocate(heap(), count).into(values);
        return done ? call(zarr_attr_get_doubles, *this, name, values.data(), count, &count) : done;
    }
    status get_into(text name, buffer<char> &chars) const {
        size_t length = 0;
        status done = call(zarr_attr_get_string, *this, name, nullptr, size_t{0}, &length);
        if (done.code() != ZARR_ERR_BUFFER) return done;
        done = buffer<char>::allocate(heap(), length, 1).into(chars);
        return done ? call(zarr_attr_get_string, *this, name, chars.data(), length + 1, nullptr) : done;
    }
    status get_into(text name, std::string &value) const {
        buffer<char> chars;
        const status done = get_into(name, chars);
        if (done) value.assign(chars.begin(), chars.end());
        return done;
    }
};

#ifndef ZARR_NO_WRITE
/* Takes values of the type T, or a dataset's rows. */
template <class T> class appender : public detail::handle<zarr_appender> {
  public:
    template <class Values> status write(const Values &values) {
        static_assert(std::is_same<detail::value_of<const Values>, T>::value, "these are not the appender's type");
        const span<const char> bytes = detail::bytes_to_write(values);
        return call(zarr_appender_write, *this, bytes.data(), bytes.size());
    }
    status flush() { return call(zarr_appender_flush, *this); }
    zarr_appender_state state() const { return *this ? zarr_appender_get_state(get()) : zarr_appender_state{}; }
    /* The destructor stores the pending rows too, but can report a failure only as a warning. */
    status close() { return close_now(); }
};
#endif

/* `Values` is anything with data() and size(), such as a std::vector or a span; or a C array; or one value. Its
 * elements may be C arrays or std::arrays in turn. Values of another type than the array's are ZARR_ERR_TYPE, unless
 * the options say convert(). */
class array : public detail::handle<zarr_array> {
  public:
    /* All are 0 for an empty handle. */
    zarr_array_info info() const {
        zarr_array_info all{};
        if (*this) zarr_array_get_info(get(), &all);
        return all;
    }
    uint32_t dtype() const { return *this ? dtype_ : 0; }
    uint32_t rank() const { return *this ? rank_ : 0; }
    uint64_t length(uint32_t axis = 0) const { return *this ? zarr_array_length(get(), axis) : 0; }
    status refresh() { return call(zarr_refresh, *this, nullptr); }

    template <class Values> status read_into(Values &&out, region part = {}, const options &how = {}) const {
        const span<char> bytes = detail::bytes_to_fill(out);
        zarr_options raw;
        const status ready = prepare<detail::value_of<Values>>(part, how, raw);
        return ready ? call(zarr_read, *this, &part.raw_, bytes.data(), bytes.size(), &raw) : ready;
    }
    /* The values in C order. */
    template <class T> result<buffer<T>> read(region part = {}, const options &how = {}) const {
        zarr_options raw;
        const status ready = prepare<T>(part, how, raw);
        if (!ready) return ready;
        raw.strides = nullptr;
        return detail::read_new<T>(
            heap(), false, [&](void *out, size_t size) { return call(zarr_read, *this, &part.raw_, out, size, &raw); });
    }
    /* For ZARR_STRING and ZARR_BYTES. The text belongs to the buffer. */
    result<buffer<text>> read_strings(region part = {}, const options &how = {}) const {
        const zarr_options raw = how.get();
        zarr_items items{};
        status done = resolve(part, how);
        if (done) done = call(zarr_read_items, *this, &part.raw_, &items, &raw);
        if (!done) return done;
        buffer<text> strings;
        done = buffer<text>::allocate(heap(), items.count, uint64_t{items.data_size} + items.count).into(strings);
        char *tail = reinterpret_cast<char *>(strings.end());
        for (size_t i = 0; i < strings.size(); i++) {
            const size_t size = static_cast<size_t>(items.offsets[i + 1] - items.offsets[i]);
            new (&strings[i])
                text(text::copy_to(&tail, static_cast<const char *>(items.data) + items.offsets[i], size));
        }
        zarr_items_free(get(), &items);
        return {done, std::move(strings)};
    }

    /* As node::attribute, from the metadata that is stored now. */
    template <class T> result<T> attribute(text name) const {
        zarr_node *raw = nullptr;
        node opened;
        status done = check_open();
        if (done) done = call(zarr_node_open, &raw, raw_store(), path_, nullptr);
        done = child<node>(done, raw).into(opened);
        return done ? opened.attribute<T>(name) : result<T>(done);
    }

#ifndef ZARR_NO_WRITE
    /* As store::set_attribute. */
    template <class T> status set_attribute(text name, const T &value) {
        return *this ? detail::set_attribute(raw_store(), path_, name, value) : check_open();
    }

    template <class Values> status write(const Values &values, region part = {}, const options &how = {}) {
        const span<const char> bytes = detail::bytes_to_write(values);
        zarr_options raw;
        const status ready = prepare<detail::value_of<const Values>>(part, how, raw);
        return ready ? call(zarr_write, *this, &part.raw_, bytes.data(), bytes.size(), &raw) : ready;
    }
    /* Gives the index of the first new row. */
    template <class Values> result<uint64_t> append(const Values &values, const options &how = {}) {
        const span<const char> bytes = detail::bytes_to_write(values);
        uint64_t position = 0;
        uint32_t as_dtype = 0;
        status done = check_type<detail::value_of<const Values>>(how.converts(), as_dtype);
        const zarr_options raw = how.get(as_dtype);
        if (done) done = call(zarr_append, *this, bytes.data(), bytes.size(), &position, &raw);
        return {done, position};
    }
    /* `strings` is any container of C strings, or of things with data() and size(), such as std::string. */
    template <class Strings = std::initializer_list<text>>
    status write_strings(const Strings &strings, region part = {}, const options &how = {}) {
        const zarr_options raw = how.get();
        const status ready = resolve(part, how);
        if (!ready) return ready;
        return detail::with_items(heap(), strings, [&](const zarr_items *items) {
            return call(zarr_write_items, *this, &part.raw_, items, &raw);
        });
    }
    template <class Strings = std::initializer_list<text>>
    result<uint64_t> append_strings(const Strings &strings, const options &how = {}) {
        if (!*this) return check_open();
        const zarr_options raw = how.get();
        uint64_t position = 0;
        const status done = detail::with_items(heap(), strings, [&](const zarr_items *items) {
            return call(zarr_append_items, *this, items, &position, &raw);
        });
        return {done, position};
    }
    status resize(indices shape, const options &how = {}) {
        const zarr_options raw = how.get();
        return call(zarr_resize, *this, shape.data(), static_cast<uint32_t>(shape.size()), &raw);
    }
    /* `max_rows` and the options are as in zarr_appender_options. */
    template <class T> result<appender<T>> open_appender(uint64_t max_rows = 0, const options &how = {}) {
        zarr_appender_options settings = detail::appender_options(max_rows, how);
        zarr_appender *raw = nullptr;
        status done = check_type<T>(how.converts(), settings.as_dtype);
        if (done) done = detail::check_appender_options(how);
        if (done) done = call(zarr_appender_open, &raw, *this, &settings);
        return child<appender<T>>(done, raw);
    }
#endif

  private:
    friend class store;
    template <class> friend class dataset;

    /* Notes what never changes, so that a call need not ask for it. */
    static result<array> described(result<array> opened) {
        array made;
        const status done = opened.into(made);
        const zarr_array_info all = made.info();
        made.path_ = all.path;
        made.value_size_ = all.value_size;
        made.dtype_ = all.dtype;
        made.rank_ = all.rank;
        return {done, std::move(made)};
    }

    template <class T> status check_type(bool converts, uint32_t &as_dtype) const {
        const uint32_t given = detail::known_dtype<T>();
        if (!*this) return check_open();
        const bool is_same = detail::is_stored_as(given, dtype_);
        if (!is_same && !converts) {
            const char *remedy =
                value_size_ == 0 ? "; use the methods for strings" : "; to convert, say options().convert()";
            return detail::wrong_type(path_, dtype_, given, remedy);
        }
        as_dtype = is_same ? 0 : given;
        if (sizeof(T) == (is_same ? value_size_ : zarr_dtype_size(given))) return {};
        return {ZARR_ERR_TYPE, path_, "the C++ type has another size than the values of its data type"};
    }

    /* Gives the region a start and a count for each axis. */
    status resolve(region &part, const options &how) const {
        if (!*this) return check_open();
        if (part.kind_ == region::kind::box && part.rank_ == rank_) return {};
        if (part.kind_ == region::kind::box || part.kind_ == region::kind::uneven_box)
            return {ZARR_ERR_ARGUMENT, path_, "each list of a box needs one number for each of the array's axes"};
        const bool is_rows = part.kind_ == region::kind::rows;
        if (is_rows && how.raw.axis >= rank_) return {ZARR_ERR_ARGUMENT, path_, "the array lacks the axis of the rows"};
        const uint64_t first = part.raw_.start[0], count = part.raw_.count[0];
        for (uint32_t axis = 0; axis < rank_; axis++) {
            const bool is_limited = is_rows && axis == how.raw.axis;
            part.raw_.start[axis] = is_limited ? first : 0;
            part.raw_.count[axis] = is_limited ? count : length(axis);
        }
        return {};
    }

    template <class T> status prepare(region &part, const options &how, zarr_options &raw) const {
        raw = how.get();
        const status checked = check_type<T>(how.converts(), raw.as_dtype);
        return checked ? resolve(part, how) : checked;
    }

    const char *path_ = nullptr;
    size_t value_size_ = 0;
    uint32_t dtype_ = 0, rank_ = 0;
};

/* `Rows` is one Row, or a container or C array of them. */
template <class Row> class dataset : public detail::handle<zarr_dataset> {
  public:
    uint64_t length() const { return *this ? zarr_dataset_length(get()) : 0; }
    status refresh() { return call(zarr_dataset_refresh, *this, nullptr); }

    template <class Rows> status read_into(Rows &&out, uint64_t first, uint64_t count, const options &how = {}) const {
        static_assert(std::is_same<detail::value_of<Rows>, Row>::value, "these are not the dataset's rows");
        const span<char> bytes = detail::bytes_to_fill(out);
        const zarr_options raw = how.get();
        return call(zarr_dataset_read, *this, first, count, bytes.data(), bytes.size(), &raw);
    }
    /* Members that are no variable are zero. */
    result<buffer<Row>> read(uint64_t first, uint64_t count, const options &how = {}) const {
        if (!*this) return check_open();
        const zarr_options raw = how.get();
        return detail::read_new<Row>(heap(), true, [&](void *out, size_t size) {
            return call(zarr_dataset_read, *this, first, count, out, size, &raw);
        });
    }
    /* A variable's array. Read or write it, but leave its shape alone. */
    result<array> variable(text name) const {
        if (!*this) return check_open();
        const char *found = nullptr;
        for (size_t i = 0; zarr_array *raw = zarr_dataset_variable(get(), i, &found, nullptr); i++)
            if (name == found) return array::described(child<array>(status(), raw, false));
        return status(ZARR_ERR_NOT_FOUND, name.c_str(), "the dataset has no such variable");
    }

#ifndef ZARR_NO_WRITE
    /* One commit. Gives the index of its first row. */
    template <class Rows = Row> result<uint64_t> append(const Rows &added, const options &how = {}) {
        static_assert(std::is_same<detail::value_of<const Rows>, Row>::value, "these are not the dataset's rows");
        const span<const char> bytes = detail::bytes_to_write(added);
        const zarr_options raw = how.get();
        uint64_t position = 0;
        const status done = call(zarr_dataset_append, *this, bytes.data(), bytes.size(), &position, &raw);
        return {done, position};
    }
    result<appender<Row>> open_appender(uint64_t max_rows = 0, const options &how = {}) {
        const zarr_appender_options settings = detail::appender_options(max_rows, how);
        zarr_appender *raw = nullptr;
        status done = detail::check_appender_options(how);
        if (done) done = call(zarr_appender_open_dataset, &raw, *this, &settings);
        return child<appender<Row>>(done, raw);
    }
#endif
};

/* A node that a listing or a walk has found. */
struct entry {
    text path;     /* In a listing, the child's name. In a walk, the path from the store's root. */
    uint32_t kind; /* A ZARR_NODE_ value. */
    uint32_t depth;
};

namespace detail {
/* Collects entries for the caller to loop over, since an exception from a visitor must not pass through C. */
class collector {
  public:
    explicit collector(const zarr_allocator &heap) : heap_(heap) {}

    bool add(const char *path, uint32_t kind, uint32_t depth) {
        const uint32_t numbers[2] = {kind, depth};
        const size_t size = std::strlen(path) + 1, end = used_ + sizeof numbers + size;
        if (end > packed_.size()) {
            buffer<char> larger;
            outcome_ = buffer<char>::allocate(heap_, uint64_t{end} * 2).into(larger);
            if (!outcome_) return false;
            if (used_ > 0) std::memcpy(larger.data(), packed_.data(), used_);
            packed_ = std::move(larger);
        }
        std::memcpy(&packed_[used_], numbers, sizeof numbers);
        std::memcpy(&packed_[used_ + sizeof numbers], path, size);
        used_ = end;
        count_++;
        return true;
    }

    result<buffer<entry>> finish(const status &visited) const {
        if (!visited || !outcome_) return visited ? outcome_ : visited;
        buffer<entry> entries;
        const status done = buffer<entry>::allocate(heap_, count_, used_).into(entries);
        char *tail = reinterpret_cast<char *>(entries.end());
        const char *next = packed_.data();
        for (entry &each : entries) {
            uint32_t numbers[2];
            std::memcpy(numbers, next, sizeof numbers);
            const text path = next + sizeof numbers;
            new (&each) entry{text::copy_to(&tail, path.data(), path.size()), numbers[0], numbers[1]};
            next = path.data() + path.size() + 1;
        }
        return {done, std::move(entries)};
    }

  private:
    zarr_allocator heap_;
    buffer<char> packed_;
    size_t used_ = 0, count_ = 0;
    status outcome_;
};
} // namespace detail

class store : public detail::handle<zarr_store> {
  public:
    /* Takes over a store that C code has opened, and closes it if this fails. */
    static result<store> adopt(zarr_store *raw) {
        store made;
        const status owned = raw != nullptr ? made.own(raw, raw, nullptr, true) : made.check_open();
        return {owned, std::move(made)};
    }
    /* Reports what the destructor can give only as a warning, such as a zip file that could not be finished. While
     * handles that were opened from the store exist, it returns ZARR_ERR_ARGUMENT and leaves the store open. */
    status close() { return close_now(); }

    result<array> open_array(text path) const {
        zarr_array *raw = nullptr;
        const status done = call(zarr_array_open, &raw, *this, path, nullptr);
        return array::described(child<array>(done, raw));
    }
    result<node> open_node(text path) const {
        zarr_node *raw = nullptr;
        const status done = call(zarr_node_open, &raw, *this, path, nullptr);
        return child<node>(done, raw);
    }
    /* A member of another type than its array's is ZARR_ERR_TYPE, unless `desc` says convert(). */
    template <class Row, size_t N>
    result<dataset<Row>> open_dataset(text path, const variable<Row> (&variables)[N],
                                      const dataset_desc &desc = {}) const {
        dataset<Row> opened;
        status done = dataset_by(zarr_dataset_open, path, variables, desc).into(opened);
        for (size_t i = 0; i < N && done && !desc.converts_; i++) {
            array stored;
            done = opened.variable(variables[i].raw.name).into(stored);
            if (done && !detail::is_stored_as(variables[i].raw.dtype, stored.dtype_))
                done = detail::wrong_type(stored.path_, stored.dtype_, variables[i].raw.dtype,
                                          "; to convert, say dataset_desc().convert()");
        }
        return {done, std::move(opened)};
    }

    /* The text of the entries belongs to the buffer. */
    result<buffer<entry>> list(text path = "") const {
        if (!*this) return check_open();
        detail::collector found(heap());
        const zarr_child_visitor visit = [](void *context, const char *name, uint32_t kind) {
            return static_cast<detail::collector *>(context)->add(name, kind, 1);
        };
        return found.finish(call(zarr_list, *this, path, visit, &found, nullptr));
    }
#ifndef ZARR_TINY
    result<buffer<entry>> walk(text path = "") const {
        if (!*this) return check_open();
        detail::collector found(heap());
        const zarr_walk_visitor visit = [](void *context, const zarr_walk_entry *at) -> uint32_t {
            const bool is_added = static_cast<detail::collector *>(context)->add(at->path, at->kind, at->depth);
            return is_added ? ZARR_WALK_CONTINUE : ZARR_WALK_STOP;
        };
        return found.finish(call(zarr_walk, *this, path, visit, &found, nullptr));
    }
#endif

#ifndef ZARR_NO_WRITE
    result<array> create_array(text path, const array_desc &desc) {
        if (desc.fault_ != nullptr) return status(ZARR_ERR_ARGUMENT, path.c_str(), desc.fault_);
        zarr_array_desc whole = desc.raw;
        if (desc.fill_dtype_ != 0) {
            if (!detail::is_stored_as(desc.fill_dtype_, whole.dtype))
                return detail::wrong_type(path.c_str(), whole.dtype, desc.fill_dtype_, " as its fill value does");
            whole.fill = desc.fill_;
        }
        zarr_array *raw = nullptr;
        const status done = call(zarr_array_create, &raw, *this, path, &whole);
        return array::described(child<array>(done, raw));
    }
    template <class Row, size_t N>
    result<dataset<Row>> create_dataset(text path, const variable<Row> (&variables)[N], const dataset_desc &desc = {}) {
        return dataset_by(zarr_dataset_create, path, variables, desc);
    }
    /* `format` is as in zarr_group_desc. */
    status create_group(text path, uint32_t if_exists = ZARR_FAIL_IF_EXISTS, uint32_t format = 0) {
        zarr_group_desc desc{};
        desc.if_exists = if_exists;
        desc.format = format;
        return call(zarr_group_create, *this, path, &desc);
    }
    status remove(text path) {
        return call(zarr_delete, *this, path, nullptr);
    }
    status consolidate(text path = "") {
        return call(zarr_consolidate, *this, path, nullptr);
    }

    /* `value` is a bool, a number, text, or a container of doubles. */
    template <class T> status set_attribute(text path, text name, const T &value) {
        return detail::set_attribute(get(), path, name, value);
    }
    /* Sets each member of a JSON object. */
    status set_attributes(text path, text json) {
        return call(zarr_attr_set_many, *this, path, json, nullptr);
    }
    status remove_attribute(text path, text name) {
        return call(zarr_attr_delete, *this, path, name, nullptr);
    }
#endif

  private:
    template <class Function, class Row, size_t N>
    result<dataset<Row>> dataset_by(Function function, text path, const variable<Row> (&variables)[N],
                                    const dataset_desc &desc) const {
        zarr_variable list[N];
        for (size_t i = 0; i < N; i++) {
            const variable<Row> &given = variables[i];
            if (given.fault_ != nullptr) return status(ZARR_ERR_ARGUMENT, given.raw.name, given.fault_);
            list[i] = given.raw;
            if (given.raw.rank > 0 && given.raw.shape == nullptr) list[i].shape = given.shape_;
            if (given.dims_[0] != nullptr) list[i].dims = given.dims_;
        }
        zarr_dataset_desc whole = desc.raw;
        whole.variables = list;
        whole.variable_count = N;
        whole.row_size = sizeof(Row);
        zarr_dataset *raw = nullptr;
        const status done = call(function, &raw, *this, path, &whole);
        return child<dataset<Row>>(done, raw);
    }
};

/* Opens a store with any C function that does so. Leave out its first argument and its last:
 *     zarr::open(zarr_store_open_zip, "station.zip", nullptr, nullptr) */
template <class Function, class... Arguments> result<store> open(Function function, Arguments &&...arguments) {
    zarr_store *raw = nullptr;
    const status done = call(function, &raw, arguments...);
    if (!done) return done;
    return store::adopt(raw);
}

#ifndef ZARR_NO_OS
inline result<store> open_dir(text path, const zarr_store_options &settings = {}) {
    return open(zarr_store_open_dir, path, &settings);
}
#endif

inline result<store> open_memory(const zarr_store_options &settings = {}) {
    return open(zarr_store_open_memory, &settings);
}

#ifdef ZARR_STATIC
}
#endif
} // namespace zarr

#endif
