// Turns a kernel's C++ signature into a Python function. It is called as
//
//     function(stream, allocate, *arguments)
//
// where allocate(bytes) returns scratch memory, or is None for the heap. A pointer is given as a contiguous NumPy
// array, a tensor or None, an enum as its number, and a struct as the tuple of its fields. Sizes are not checked here:
// recproof.ops does that.
#pragma once

#include <pybind11/pybind11.h>

#include <string>
#include <tuple>
#include <vector>

#include "core/common.h"

namespace recproof {

namespace py = pybind11;

// Turns the kernels' exceptions into recproof's, and notes which thread handles signals.
void prepare_calls();
// The kernels that every back end has.
void bind_kernels(py::module_& module);
// Those, and the ones that only the CPU has.
void bind_cpu(py::module_& module);

// Faulting a large new array in by 4 KiB pages can cost more than the kernel that fills it. NumPy does this itself.
void advise_huge_pages(uintptr_t address, size_t bytes);

// Owns what one call borrows: its scratch, and copies of its unaligned inputs.
class PythonContext final : public Context {
 public:
  PythonContext(py::handle stream_address, py::handle allocator) : allocator_(allocator) {
    stream = reinterpret_cast<void*>(stream_address.cast<uintptr_t>());
  }
  ~PythonContext();
  void* allocate(size_t bytes) override;
  // The data of an array or a tensor whose elements have `element_size` bytes.
  void* address_of(py::handle array, size_t element_size);

 private:
  py::handle allocator_;
  std::vector<py::object> arrays_;
  std::vector<void*> heap_;
};

template <class T>
T from_python(PythonContext& context, py::handle object);

// Converts to whichever field it initializes.
struct Field {
  PythonContext& context;
  py::handle object;

  template <class T>
  operator T() const {
    return from_python<T>(context, object);
  }
};

template <class T, class... Fields>
T struct_from_python(PythonContext& context, py::handle tuple, Fields... fields) {
  if constexpr (requires { T{fields..., Field{context, {}}}; }) {
    PyObject* next = PyTuple_GetItem(tuple.ptr(), sizeof...(fields));
    if (!next) throw py::error_already_set();
    return struct_from_python<T>(context, tuple, fields..., Field{context, next});
  } else {
    if (py::len(tuple) != sizeof...(fields)) throw py::type_error("too many fields for a kernel argument");
    return T{fields...};
  }
}

template <class T>
T from_python(PythonContext& context, py::handle object) {
  if constexpr (std::is_pointer_v<T>) {
    return static_cast<T>(context.address_of(object, sizeof(std::remove_pointer_t<T>)));
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<T>(object.cast<int>());
  } else if constexpr (std::is_arithmetic_v<T>) {
    return object.cast<T>();
  } else {
    return struct_from_python<T>(context, object);
  }
}

template <class... Parameters>
void bind(py::module_& module, const std::string& name, void (*kernel)(Context&, Parameters...)) {
  module.def(name.c_str(), [kernel](py::handle stream, py::handle allocator,
                                    std::conditional_t<true, py::handle, Parameters>... objects) {
    PythonContext context(stream, allocator);
    const std::tuple arguments{from_python<Parameters>(context, objects)...};
    const py::gil_scoped_release release;
    std::apply([&](auto... values) { kernel(context, values...); }, arguments);
  });
}

// Binds name_float32 and name_float64.
#define RP_BIND_BOTH(module, name)             \
  bind(module, #name "_float32", name<float>); \
  bind(module, #name "_float64", name<double>)

}  // namespace recproof
