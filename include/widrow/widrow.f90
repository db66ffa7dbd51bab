! widrow for Fortran 2018, over widrow.h. Compile this file with your own. See docs/embedding.md.
!
! Dimensions are C's reversed: x(inputs, rows) and y(outputs, rows), or x(inputs) for one pattern.
! Each function returns a status: WIDROW_OK, or a code that widrow_last_error() explains.
module widrow
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: widrow_last_error, widrow_named, widrow_epoch_callback, widrow_stop_callback

  integer, parameter, public :: WIDROW_OK = 0, WIDROW_INVALID_ARGUMENT = 1, WIDROW_NOT_FITTED = 2, &
    WIDROW_DIVERGED = 3, WIDROW_OUT_OF_MEMORY = 4, WIDROW_INTERRUPTED = 5, WIDROW_IO = 6, &
    WIDROW_BAD_FILE = 7, WIDROW_BUSY = 8, WIDROW_UNSUPPORTED = 9, WIDROW_INTERNAL = 10
  integer, parameter, public :: WIDROW_UNTIL_DONE = -1
  integer(c_int32_t), parameter :: F32 = 0, F64 = 1, I8 = 2, I32 = 4

  !> Assignment copies the handle, not the model: use clone, and free each model once.
  !> `handle` suits any other function of widrow.h.
  type, public :: widrow_model
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: create, load, save, clone, set_options, assign, call, report, free => free_model
    procedure :: anneal, solve, set_epoch_callback, set_stop_callback
    procedure, private :: fit_f64, fit_f32, partial_fit_f64, partial_fit_f32
    procedure, private :: predict_f64, predict_f32, jacobian_f64, jacobian_f32
    procedure, private :: value_and_jacobian_f64, value_and_jacobian_f32
    procedure, private :: recall_f64, recall_f32
    procedure, private :: get_array_f64, get_array_f32, set_array_f64, set_array_f32
    generic :: fit => fit_f64, fit_f32
    generic :: partial_fit => partial_fit_f64, partial_fit_f32
    generic :: predict => predict_f64, predict_f32
    generic :: jacobian => jacobian_f64, jacobian_f32
    generic :: value_and_jacobian => value_and_jacobian_f64, value_and_jacobian_f32
    generic :: recall => recall_f64, recall_f32
    generic :: get_array => get_array_f64, get_array_f32
    generic :: set_array => set_array_f64, set_array_f32
  end type

  !> The named arrays that `call` and `report` return.
  type, public :: widrow_results
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: free => free_results
    procedure, private :: copy_f64, copy_f32
    generic :: copy => copy_f64, copy_f32
  end type

  type, bind(c) :: c_array
    type(c_ptr) :: name = c_null_ptr, data = c_null_ptr
    integer(c_int32_t) :: dtype = 0, rank = 0
    integer(c_size_t) :: shape(4) = 1
  end type

  type, public :: widrow_input
    private
    character(len=64, kind=c_char) :: name
    type(c_array) :: array
  end type

  !> widrow_named("X", x) borrows x, which must be a contiguous variable with the target attribute.
  interface widrow_named
    module procedure input_f64, input_f32, input_i8, input_i32
  end interface

  !> Callbacks run on the calling thread, and must outlive their use: module procedures do.
  abstract interface
    !> After each epoch, with the model readable. True ends the run with WIDROW_OK.
    logical function widrow_epoch_callback(epoch, error, rate)
      import
      integer, intent(in) :: epoch
      real(c_double), intent(in) :: error, rate
    end function
    !> Asked about 20 times a second in a long call. True ends it with WIDROW_INTERRUPTED.
    logical function widrow_stop_callback()
    end function
  end interface

  abstract interface
    integer(c_int) function opening(text, model) bind(c)
      import
      character(kind=c_char), intent(in) :: text(*)
      type(c_ptr), intent(out) :: model
    end function
    integer(c_int) function with_text(model, text) bind(c)
      import
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: text(*)
    end function
    integer(c_int) function producing(model, made) bind(c)
      import
      type(c_ptr), value :: model
      type(c_ptr), intent(out) :: made
    end function
    subroutine freeing(handle) bind(c)
      import
      type(c_ptr), value :: handle
    end subroutine
    integer(c_int) function on_rows(model, x, y, rows, inputs, outputs) bind(c)
      import
      type(c_ptr), value :: model, x, y
      integer(c_size_t), value :: rows, inputs, outputs
    end function
    integer(c_int) function for_epochs(model, x, y, rows, inputs, outputs, epochs) bind(c)
      import
      type(c_ptr), value :: model, x, y
      integer(c_size_t), value :: rows, inputs, outputs, epochs
    end function
    integer(c_int) function with_slopes(model, x, y, d, rows, inputs, outputs) bind(c)
      import
      type(c_ptr), value :: model, x, y, d
      integer(c_size_t), value :: rows, inputs, outputs
    end function
    integer(c_int) function recalling(model, cues, known, states, rows, units, json) bind(c)
      import
      type(c_ptr), value :: model, cues, known, states
      integer(c_size_t), value :: rows, units
      character(kind=c_char), intent(in) :: json(*)
    end function
    integer(c_int) function hooking(model, callback, context) bind(c)
      import
      type(c_ptr), value :: model, context
      type(c_funptr), value :: callback
    end function
    integer(c_int) function copying(handle, name, values, count) bind(c)
      import
      type(c_ptr), value :: handle, values
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: count
    end function
  end interface

  procedure(opening), bind(c, name="widrow_create") :: c_create
  procedure(opening), bind(c, name="widrow_load") :: c_load
  procedure(with_text), bind(c, name="widrow_save") :: c_save
  procedure(with_text), bind(c, name="widrow_set_options") :: c_set_options
  procedure(producing), bind(c, name="widrow_clone") :: c_clone
  procedure(producing), bind(c, name="widrow_report") :: c_report
  procedure(freeing), bind(c, name="widrow_free") :: c_free
  procedure(freeing), bind(c, name="widrow_free_results") :: c_free_results
  procedure(on_rows), bind(c, name="widrow_fit_f64") :: c_fit_f64
  procedure(on_rows), bind(c, name="widrow_fit_f32") :: c_fit_f32
  procedure(on_rows), bind(c, name="widrow_predict_f64") :: c_predict_f64
  procedure(on_rows), bind(c, name="widrow_predict_f32") :: c_predict_f32
  procedure(on_rows), bind(c, name="widrow_jacobian_f64") :: c_jacobian_f64
  procedure(on_rows), bind(c, name="widrow_jacobian_f32") :: c_jacobian_f32
  procedure(for_epochs), bind(c, name="widrow_partial_fit_f64") :: c_partial_fit_f64
  procedure(for_epochs), bind(c, name="widrow_partial_fit_f32") :: c_partial_fit_f32
  procedure(with_slopes), bind(c, name="widrow_value_and_jacobian_f64") :: c_value_and_jacobian_f64
  procedure(with_slopes), bind(c, name="widrow_value_and_jacobian_f32") :: c_value_and_jacobian_f32
  procedure(recalling), bind(c, name="widrow_recall_f64") :: c_recall_f64
  procedure(recalling), bind(c, name="widrow_recall_f32") :: c_recall_f32
  procedure(hooking), bind(c, name="widrow_set_epoch_callback") :: c_set_epoch_callback
  procedure(hooking), bind(c, name="widrow_set_stop_callback") :: c_set_stop_callback
  procedure(copying), bind(c, name="widrow_get_array_f64") :: c_get_array_f64
  procedure(copying), bind(c, name="widrow_get_array_f32") :: c_get_array_f32
  procedure(copying), bind(c, name="widrow_set_array_f64") :: c_set_array_f64
  procedure(copying), bind(c, name="widrow_set_array_f32") :: c_set_array_f32
  procedure(copying), bind(c, name="widrow_copy_result_f64") :: c_copy_result_f64
  procedure(copying), bind(c, name="widrow_copy_result_f32") :: c_copy_result_f32

  interface
    integer(c_int) function c_assign(model, arrays, count, json) bind(c, name="widrow_assign")
      import
      type(c_ptr), value :: model
      type(c_array), intent(in) :: arrays(*)
      integer(c_size_t), value :: count
      character(kind=c_char), intent(in) :: json(*)
    end function
    integer(c_int) function c_call(model, operation, arrays, count, json, results) &
        bind(c, name="widrow_call")
      import
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: operation(*), json(*)
      type(c_array), intent(in) :: arrays(*)
      integer(c_size_t), value :: count
      type(c_ptr), intent(out) :: results
    end function
    integer(c_int) function c_anneal(model, states, energies, reads, units, json) &
        bind(c, name="widrow_anneal")
      import
      type(c_ptr), value :: model, states, energies
      integer(c_size_t), value :: reads, units
      character(kind=c_char), intent(in) :: json(*)
    end function
    integer(c_int) function c_solve(model, state, energy, units, json) bind(c, name="widrow_solve")
      import
      type(c_ptr), value :: model, state, energy
      integer(c_size_t), value :: units
      character(kind=c_char), intent(in) :: json(*)
    end function
    integer(c_int) function c_refuse(message) bind(c, name="widrow_refuse")
      import
      character(kind=c_char), intent(in) :: message(*)
    end function
    type(c_ptr) function c_last_error() bind(c, name="widrow_last_error")
      import
    end function
    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  function widrow_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(c_last_error(), letters, [c_length(c_last_error())])
    message = transfer(letters, repeat(" ", size(letters)))
  end function

  integer function create(self, json) result(status)
    class(widrow_model), intent(inout) :: self
    character(*), intent(in) :: json
    call self%free()
    status = c_create(text(json), self%handle)
  end function

  integer function load(self, path) result(status)
    class(widrow_model), intent(inout) :: self
    character(*), intent(in) :: path
    call self%free()
    status = c_load(text(path), self%handle)
  end function

  integer function save(self, path) result(status)
    class(widrow_model), intent(in) :: self
    character(*), intent(in) :: path
    status = c_save(self%handle, text(path))
  end function

  integer function clone(self, copy) result(status)
    class(widrow_model), intent(in) :: self
    type(widrow_model), intent(inout) :: copy
    call copy%free()
    status = c_clone(self%handle, copy%handle)
  end function

  integer function set_options(self, json) result(status)
    class(widrow_model), intent(inout) :: self
    character(*), intent(in) :: json
    status = c_set_options(self%handle, text(json))
  end function

  !> Starts afresh from given parameters, as Python's from_weights does.
  integer function assign(self, inputs, json) result(status)
    class(widrow_model), intent(inout) :: self
    type(widrow_input), intent(in), target :: inputs(:)
    character(*), intent(in), optional :: json
    status = c_assign(self%handle, arrays_of(inputs), size(inputs, kind=c_size_t), arguments(json))
  end function

  !> Any operation by name: "sample", "energy", "transform" and so on.
  integer function call(self, operation, results, inputs, json) result(status)
    class(widrow_model), intent(in) :: self
    character(*), intent(in) :: operation
    type(widrow_results), intent(inout) :: results
    type(widrow_input), intent(in), target, optional :: inputs(:)
    character(*), intent(in), optional :: json
    type(c_array), allocatable :: arrays(:)
    allocate (arrays(0))
    if (present(inputs)) arrays = arrays_of(inputs)
    call results%free()
    status = c_call(self%handle, text(operation), arrays, size(arrays, kind=c_size_t), &
                    arguments(json), results%handle)
  end function

  integer function report(self, results) result(status)
    class(widrow_model), intent(in) :: self
    type(widrow_results), intent(inout) :: results
    call results%free()
    status = c_report(self%handle, results%handle)
  end function

  subroutine free_model(self)
    class(widrow_model), intent(inout) :: self
    call c_free(self%handle)
    self%handle = c_null_ptr
  end subroutine

  subroutine free_results(self)
    class(widrow_results), intent(inout) :: self
    call c_free_results(self%handle)
    self%handle = c_null_ptr
  end subroutine

  !> Starts afresh. Leave out y for a model that learns from patterns alone.
  integer function fit_f64(self, x, y) result(status)
    class(widrow_model), intent(inout) :: self
    real(c_double), intent(in), contiguous, target :: x(..)
    real(c_double), intent(in), contiguous, target, optional :: y(..)
    integer(c_size_t) :: n(3)
    n = sizes(x, y)
    status = c_fit_f64(self%handle, c_loc(x), address(y), n(1), n(2), n(3))
  end function

  integer function fit_f32(self, x, y) result(status)
    class(widrow_model), intent(inout) :: self
    real(c_float), intent(in), contiguous, target :: x(..)
    real(c_float), intent(in), contiguous, target, optional :: y(..)
    integer(c_size_t) :: n(3)
    n = sizes(x, y)
    status = c_fit_f32(self%handle, c_loc(x), address(y), n(1), n(2), n(3))
  end function

  !> Goes on for one epoch, for `epochs`, or with WIDROW_UNTIL_DONE to `tol` or `max_epochs`.
  integer function partial_fit_f64(self, x, y, epochs) result(status)
    class(widrow_model), intent(inout) :: self
    real(c_double), intent(in), contiguous, target :: x(..)
    real(c_double), intent(in), contiguous, target, optional :: y(..)
    integer, intent(in), optional :: epochs
    integer(c_size_t) :: n(3)
    n = sizes(x, y)
    status = c_partial_fit_f64(self%handle, c_loc(x), address(y), n(1), n(2), n(3), count_of(epochs))
  end function

  integer function partial_fit_f32(self, x, y, epochs) result(status)
    class(widrow_model), intent(inout) :: self
    real(c_float), intent(in), contiguous, target :: x(..)
    real(c_float), intent(in), contiguous, target, optional :: y(..)
    integer, intent(in), optional :: epochs
    integer(c_size_t) :: n(3)
    n = sizes(x, y)
    status = c_partial_fit_f32(self%handle, c_loc(x), address(y), n(1), n(2), n(3), count_of(epochs))
  end function

  integer function predict_f64(self, x, y) result(status)
    class(widrow_model), intent(in) :: self
    real(c_double), intent(in), contiguous, target :: x(..)
    real(c_double), intent(out), contiguous, target :: y(..)
    integer(c_size_t) :: n(3)
    n = sizes(x, y)
    status = c_predict_f64(self%handle, c_loc(x), c_loc(y), n(1), n(2), n(3))
  end function

  integer function predict_f32(self, x, y) result(status)
    class(widrow_model), intent(in) :: self
    real(c_float), intent(in), contiguous, target :: x(..)
    real(c_float), intent(out), contiguous, target :: y(..)
    integer(c_size_t) :: n(3)
    n = sizes(x, y)
    status = c_predict_f32(self%handle, c_loc(x), c_loc(y), n(1), n(2), n(3))
  end function

  !> d(input, output, row) is the derivative of that output by that input.
  integer function jacobian_f64(self, x, d) result(status)
    class(widrow_model), intent(in) :: self
    real(c_double), intent(in), contiguous, target :: x(..)
    real(c_double), intent(out), contiguous, target :: d(..)
    integer(c_size_t) :: n(3)
    n = sizes(x, d)
    status = c_jacobian_f64(self%handle, c_loc(x), c_loc(d), n(1), n(2), share(n(3), n(2)))
  end function

  integer function jacobian_f32(self, x, d) result(status)
    class(widrow_model), intent(in) :: self
    real(c_float), intent(in), contiguous, target :: x(..)
    real(c_float), intent(out), contiguous, target :: d(..)
    integer(c_size_t) :: n(3)
    n = sizes(x, d)
    status = c_jacobian_f32(self%handle, c_loc(x), c_loc(d), n(1), n(2), share(n(3), n(2)))
  end function

  !> `predict` and `jacobian` from one pass. A classifier's y is its outputs, not its label.
  integer function value_and_jacobian_f64(self, x, y, d) result(status)
    class(widrow_model), intent(in) :: self
    real(c_double), intent(in), contiguous, target :: x(..)
    real(c_double), intent(out), contiguous, target :: y(..), d(..)
    integer(c_size_t) :: n(3)
    n = sizes(x, y)
    status = expect(all(sizes(x, d) == [n(1), n(2), n(2) * n(3)]), "d must be (inputs, outputs, rows)")
    if (status /= WIDROW_OK) return
    status = c_value_and_jacobian_f64(self%handle, c_loc(x), c_loc(y), c_loc(d), n(1), n(2), n(3))
  end function

  integer function value_and_jacobian_f32(self, x, y, d) result(status)
    class(widrow_model), intent(in) :: self
    real(c_float), intent(in), contiguous, target :: x(..)
    real(c_float), intent(out), contiguous, target :: y(..), d(..)
    integer(c_size_t) :: n(3)
    n = sizes(x, y)
    status = expect(all(sizes(x, d) == [n(1), n(2), n(2) * n(3)]), "d must be (inputs, outputs, rows)")
    if (status /= WIDROW_OK) return
    status = c_value_and_jacobian_f32(self%handle, c_loc(x), c_loc(y), c_loc(d), n(1), n(2), n(3))
  end function

  !> cues, states and known are (units, rows), or (units) for one cue. `known` is true where a cue
  !> really gives the unit.
  integer function recall_f64(self, cues, states, known, json) result(status)
    class(widrow_model), intent(in) :: self
    real(c_double), intent(in), contiguous, target :: cues(..)
    real(c_double), intent(out), contiguous, target :: states(..)
    logical, intent(in), contiguous, target, optional :: known(..)
    character(*), intent(in), optional :: json
    integer(c_int8_t), allocatable, target :: flags(:)
    integer(c_size_t) :: n(3)
    n = sizes(cues)
    status = check_recall(cues, states, known, flags)
    if (status /= WIDROW_OK) return
    status = c_recall_f64(self%handle, c_loc(cues), address(flags), c_loc(states), n(1), n(2), &
                          arguments(json))
  end function

  integer function recall_f32(self, cues, states, known, json) result(status)
    class(widrow_model), intent(in) :: self
    real(c_float), intent(in), contiguous, target :: cues(..)
    real(c_float), intent(out), contiguous, target :: states(..)
    logical, intent(in), contiguous, target, optional :: known(..)
    character(*), intent(in), optional :: json
    integer(c_int8_t), allocatable, target :: flags(:)
    integer(c_size_t) :: n(3)
    n = sizes(cues)
    status = check_recall(cues, states, known, flags)
    if (status /= WIDROW_OK) return
    status = c_recall_f32(self%handle, c_loc(cues), address(flags), c_loc(states), n(1), n(2), &
                          arguments(json))
  end function

  !> states(units, reads) and energies(reads), or states(units) and one energy.
  integer function anneal(self, states, energies, json) result(status)
    class(widrow_model), intent(in) :: self
    integer(c_int8_t), intent(out), contiguous, target :: states(..)
    real(c_double), intent(out), contiguous, target, optional :: energies(..)
    character(*), intent(in), optional :: json
    integer(c_size_t) :: n(3)
    n = sizes(states, energies)
    status = expect(n(3) == 1 .or. .not. present(energies), "energies must have one value a read")
    if (status /= WIDROW_OK) return
    status = c_anneal(self%handle, c_loc(states), address(energies), n(1), n(2), arguments(json))
  end function

  !> The best state that a search finds. The epoch callback gets the rounds and the best energy.
  integer function solve(self, state, energy, json) result(status)
    class(widrow_model), intent(in) :: self
    integer(c_int8_t), intent(out), contiguous, target :: state(:)
    real(c_double), intent(out), target, optional :: energy
    character(*), intent(in), optional :: json
    status = c_solve(self%handle, c_loc(state), address(energy), size(state, kind=c_size_t), &
                     arguments(json))
  end function

  !> Without `callback`, these two remove the one that was set.
  integer function set_epoch_callback(self, callback) result(status)
    class(widrow_model), intent(inout) :: self
    procedure(widrow_epoch_callback), optional :: callback
    type(c_funptr) :: relay, own
    relay = c_null_funptr
    own = c_null_funptr
    if (present(callback)) relay = c_funloc(on_epoch)
    if (present(callback)) own = c_funloc(callback)
    status = c_set_epoch_callback(self%handle, relay, transfer(own, c_null_ptr))
  end function

  integer function set_stop_callback(self, callback) result(status)
    class(widrow_model), intent(inout) :: self
    procedure(widrow_stop_callback), optional :: callback
    type(c_funptr) :: relay, own
    relay = c_null_funptr
    own = c_null_funptr
    if (present(callback)) relay = c_funloc(on_stop)
    if (present(callback)) own = c_funloc(callback)
    status = c_set_stop_callback(self%handle, relay, transfer(own, c_null_ptr))
  end function

  !> What the library calls. The context is the user's procedure, so a model owns nothing for it.
  integer(c_int) function on_epoch(context, epoch, error, rate) bind(c, name="")
    type(c_ptr), value :: context
    integer(c_size_t), value :: epoch
    real(c_double), value :: error, rate
    procedure(widrow_epoch_callback), pointer :: callback
    call c_f_procpointer(transfer(context, c_null_funptr), callback)
    on_epoch = merge(1, 0, callback(int(min(epoch, int(huge(0), c_size_t))), error, rate))
  end function

  integer(c_int) function on_stop(context) bind(c, name="")
    type(c_ptr), value :: context
    procedure(widrow_stop_callback), pointer :: callback
    call c_f_procpointer(transfer(context, c_null_funptr), callback)
    on_stop = merge(1, 0, callback())
  end function

  integer function get_array_f64(self, name, values) result(status)
    class(widrow_model), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(out), contiguous, target :: values(..)
    status = c_get_array_f64(self%handle, text(name), c_loc(values), size(values, kind=c_size_t))
  end function

  integer function get_array_f32(self, name, values) result(status)
    class(widrow_model), intent(in) :: self
    character(*), intent(in) :: name
    real(c_float), intent(out), contiguous, target :: values(..)
    status = c_get_array_f32(self%handle, text(name), c_loc(values), size(values, kind=c_size_t))
  end function

  integer function set_array_f64(self, name, values) result(status)
    class(widrow_model), intent(inout) :: self
    character(*), intent(in) :: name
    real(c_double), intent(in), contiguous, target :: values(..)
    status = c_set_array_f64(self%handle, text(name), c_loc(values), size(values, kind=c_size_t))
  end function

  integer function set_array_f32(self, name, values) result(status)
    class(widrow_model), intent(inout) :: self
    character(*), intent(in) :: name
    real(c_float), intent(in), contiguous, target :: values(..)
    status = c_set_array_f32(self%handle, text(name), c_loc(values), size(values, kind=c_size_t))
  end function

  integer function copy_f64(self, name, values) result(status)
    class(widrow_results), intent(in) :: self
    character(*), intent(in) :: name
    real(c_double), intent(out), contiguous, target :: values(..)
    status = c_copy_result_f64(self%handle, text(name), c_loc(values), size(values, kind=c_size_t))
  end function

  integer function copy_f32(self, name, values) result(status)
    class(widrow_results), intent(in) :: self
    character(*), intent(in) :: name
    real(c_float), intent(out), contiguous, target :: values(..)
    status = c_copy_result_f32(self%handle, text(name), c_loc(values), size(values, kind=c_size_t))
  end function

  type(widrow_input) function input_f64(name, values) result(input)
    character(*), intent(in) :: name
    real(c_double), intent(in), target :: values(..)
    input = described(name, values, F64)
  end function

  type(widrow_input) function input_f32(name, values) result(input)
    character(*), intent(in) :: name
    real(c_float), intent(in), target :: values(..)
    input = described(name, values, F32)
  end function

  type(widrow_input) function input_i8(name, values) result(input)
    character(*), intent(in) :: name
    integer(c_int8_t), intent(in), target :: values(..)
    input = described(name, values, I8)
  end function

  type(widrow_input) function input_i32(name, values) result(input)
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in), target :: values(..)
    input = described(name, values, I32)
  end function

  !> An array with gaps gets a null pointer, which the library refuses.
  type(widrow_input) function described(name, values, dtype) result(input)
    character(*), intent(in) :: name
    type(*), intent(in), target :: values(..)
    integer(c_int32_t), intent(in) :: dtype
    integer :: axis
    input%name = text(name(:min(len(name), len(input%name) - 1)))
    input%array = c_array(dtype=dtype, rank=rank(values))
    if (is_contiguous(values)) input%array%data = c_loc(values)
    do axis = 1, min(rank(values), 4)
      input%array%shape(axis) = size(values, rank(values) + 1 - axis, c_size_t)
    end do
  end function

  function arrays_of(inputs) result(arrays)
    type(widrow_input), intent(in), target :: inputs(:)
    type(c_array) :: arrays(size(inputs))
    integer :: i
    do i = 1, size(inputs)
      arrays(i) = inputs(i)%array
      arrays(i)%name = c_loc(inputs(i)%name)
    end do
  end function

  !> Rows, inputs, and the values of y to a row.
  function sizes(x, y) result(n)
    type(*), intent(in) :: x(..)
    type(*), intent(in), optional :: y(..)
    integer(c_size_t) :: n(3)
    n = [1, 1, 0]
    if (rank(x) > 0) n(2) = size(x, 1, c_size_t)
    n(1) = share(size(x, kind=c_size_t), n(2))
    if (.not. present(y)) return
    n(3) = share(size(y, kind=c_size_t), n(1))
    if (rank(y) > 1 .and. n(1) > 1) then
      if (size(y, rank(y), c_size_t) /= n(1)) n(3) = 0  ! transposed
    end if
  end function

  !> For a shape that the C function is not told of.
  integer function expect(holds, message) result(status)
    logical, intent(in) :: holds
    character(*), intent(in) :: message
    status = WIDROW_OK
    if (.not. holds) status = c_refuse(text(message))
  end function

  !> Also turns `known` into bytes.
  integer function check_recall(cues, states, known, flags) result(status)
    type(*), intent(in) :: cues(..), states(..)
    logical, intent(in), contiguous, target, optional :: known(..)
    integer(c_int8_t), allocatable, intent(out) :: flags(:)
    logical, pointer :: flat(:)
    status = expect(all(sizes(states) == sizes(cues)), "states must have the shape of cues")
    if (status /= WIDROW_OK .or. .not. present(known)) return
    status = expect(all(sizes(known) == sizes(cues)), "known must have the shape of cues")
    if (size(known) == 0) return
    call c_f_pointer(c_loc(known), flat, [size(known, kind=c_size_t)])
    flags = merge(1_c_int8_t, 0_c_int8_t, flat)
  end function

  !> total / parts, or 0, which the library refuses, if that is no whole number.
  integer(c_size_t) function share(total, parts)
    integer(c_size_t), intent(in) :: total, parts
    share = total / max(parts, 1_c_size_t)
    if (share * parts /= total) share = 0
  end function

  type(c_ptr) function address(values)
    type(*), intent(in), target, optional :: values(..)
    address = c_null_ptr
    if (present(values)) address = c_loc(values)
  end function

  integer(c_size_t) function count_of(epochs)
    integer, intent(in), optional :: epochs
    count_of = 1
    if (present(epochs)) count_of = max(epochs, WIDROW_UNTIL_DONE)
  end function

  function text(string)
    character(*), intent(in) :: string
    character(len=len_trim(string) + 1, kind=c_char) :: text
    text = trim(string)//c_null_char
  end function

  function arguments(json)
    character(*), intent(in), optional :: json
    character(:, kind=c_char), allocatable :: arguments
    arguments = text("{}")
    if (present(json)) arguments = text(json)
  end function

end module
