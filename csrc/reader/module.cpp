// Gathers the batches of an Arrow stream into NumPy arrays, and numbers each column of text as it passes.
#include <pybind11/numpy.h>
#include <sys/mman.h>

#include <memory>
#include <utility>

#include "reader/arrow.h"
#include "reader/numbering.h"

namespace recproof {
namespace {

namespace py = pybind11;

struct StreamError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Memory that grows without being copied.
class Pages {
 public:
  Pages() = default;
  Pages(const Pages&) = delete;
  ~Pages() {
    if (start_) munmap(start_, size_);
  }

  char* resize(size_t bytes) {
    constexpr size_t kHugePage = 2 << 20;
    bytes = (bytes / kHugePage + 1) * kHugePage;
    if (bytes == size_) return start_;
    void* moved = start_ ? mremap(start_, size_, bytes, MREMAP_MAYMOVE)
                         : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (moved == MAP_FAILED) throw std::bad_alloc();
    if (bytes > kHugePage) madvise(moved, bytes, MADV_HUGEPAGE);
    size_ = bytes;
    return start_ = static_cast<char*>(moved);
  }

 private:
  char* start_ = nullptr;
  size_t size_ = 0;
};

class Column {
 public:
  explicit Column(std::string_view format)
      : text_(format == "u"), type_(numpy_type(format)), width_(type_.itemsize()) {}

  // Puts the rows of a batch after the `done` ones, in room for `room`.
  void append(const ArrowArray& batch, const ArrowArray& cells, int64_t done, int64_t room) {
    if (cells.null_count) throw StreamError("a column has nulls");
    char* out = pages_->resize(room * width_) + done * width_;
    const int64_t first = batch.offset + cells.offset;
    if (!text_) {
      std::copy_n(static_cast<const char*>(cells.buffers[1]) + first * width_, batch.length * width_, out);
    } else if (batch.length) {
      ids_.add(static_cast<const char*>(cells.buffers[2]), static_cast<const int32_t*>(cells.buffers[1]) + first,
               batch.length, reinterpret_cast<int32_t*>(out));
    }
  }

  py::object finish(int64_t rows) {
    const char* start = pages_->resize(rows * width_);
    const py::capsule owner(pages_.release(), [](void* pages) { delete static_cast<Pages*>(pages); });
    const py::array array(type_, {rows}, {width_}, start, owner);
    return text_ ? py::make_tuple(texts(), array) : py::object(array);
  }

 private:
  // NumPy's own strings where they are short and ASCII. Otherwise Python's, so that one long text costs only its size.
  py::object texts() const {
    size_t width = 1;
    for (int64_t code = 0; code < ids_.size(); ++code) width = std::max(width, ids_.text(code).size());
    if (width > 64 || !ids_.all_ascii()) {
      py::list texts(ids_.size());
      for (int64_t code = 0; code < ids_.size(); ++code) texts[code] = py::str(ids_.text(code));
      return py::module_::import("numpy").attr("array")(texts, "O");
    }
    py::array texts(py::dtype("U" + std::to_string(width)), ids_.size());
    char32_t* letters = static_cast<char32_t*>(texts.mutable_data());
    std::fill_n(letters, ids_.size() * width, 0);
    for (int64_t code = 0; code < ids_.size(); ++code) std::ranges::copy(ids_.text(code), letters + code * width);
    return texts;
  }

  static py::dtype numpy_type(std::string_view format) {
    if (format == "u") return py::dtype::of<int32_t>();
    if (format == "f") return py::dtype::of<float>();
    if (format == "g") return py::dtype::of<double>();
    if (format == "C") return py::dtype::of<uint8_t>();
    throw StreamError("cannot read Arrow's format " + std::string(format));
  }

  bool text_;
  py::dtype type_;
  int64_t width_;
  std::unique_ptr<Pages> pages_ = std::make_unique<Pages>();
  Numbering ids_;
};

py::list read_columns(const py::capsule& capsule) {
  auto* given = static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
  if (!given) throw py::error_already_set();
  if (!given->release) throw StreamError("the stream has been read");
  Owned<ArrowArrayStream> stream(std::exchange(*given, {}));
  const auto check = [&](int failed) {
    const char* cause = failed ? stream.get_last_error(&stream) : nullptr;
    if (failed) throw StreamError(cause ? cause : strerror(failed));
  };
  Owned<ArrowSchema> schema;
  check(stream.get_schema(&stream, &schema));
  std::vector<Column> columns;
  for (int64_t c = 0; c < schema.n_children; ++c) columns.emplace_back(schema.children[c]->format);
  int64_t rows = 0;
  for (int64_t room = 0;;) {
    if (PyErr_CheckSignals()) throw py::error_already_set();
    Owned<ArrowArray> batch;
    const py::gil_scoped_release release;
    check(stream.get_next(&stream, &batch));
    if (!batch.release) break;
    if (rows + batch.length > room) room = rows + batch.length + rows / 4;
    for (size_t c = 0; c < columns.size(); ++c) columns[c].append(batch, *batch.children[c], rows, room);
    rows += batch.length;
  }
  py::list found;
  for (Column& column : columns) found.append(column.finish(rows));
  return found;
}

}  // namespace

PYBIND11_MODULE(_reader, module) {
  // A message may quote bytes that are not UTF-8.
  static const py::handle error = py::exception<StreamError>(module, "StreamError").release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const StreamError& failure) {
      py::set_error(error, py::bytes(failure.what()).attr("decode")("utf-8", "replace"));
    }
  });
  module.def("read_columns", read_columns);
}

}  // namespace recproof
